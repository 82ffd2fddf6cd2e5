package agent

import (
	"bufio"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
)

// memoryGoal makes the collector work before an agent grows past its 20 MiB.
const memoryGoal = 10 << 20

// Serve is an agent's whole life. args follow Command.
func Serve(args []string) error {
	c, err := parseConfig(args)
	if err != nil {
		return err
	}
	if c.temporary {
		_ = os.Remove(os.Args[0])
	}
	// The node's cores and memory are the job's.
	runtime.GOMAXPROCS(1)
	debug.SetMemoryLimit(memoryGoal)

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	started, stop := make(chan string, 1), make(chan struct{}, 2)
	if c.stdin {
		// `sbatch --signal` reaches every step, and means nothing to this one.
		signal.Ignore(syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGINT, syscall.SIGHUP)
		go func() {
			for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
				started <- lines.Text()
			}
			stop <- struct{}{}
		}()
	} else {
		signal.Notify(signals, syscall.SIGUSR1)
	}
	go func() {
		<-signals
		stop <- struct{}{}
	}()
	return observe(c, started, stop, newEncoder(os.Stdout).send)
}
