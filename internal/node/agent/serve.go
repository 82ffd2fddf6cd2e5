// Package agent is the node's side of an observation: it samples the counters
// and follows the job's processes until it is told to stop.
package agent

import (
	"bufio"
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
)

// memoryGoal makes the collector work before an agent grows past its 20 MiB.
const memoryGoal = 10 << 20

// Serve runs an agent as a process of its own. args are those after Command.
func Serve(args []string) error {
	config, err := parseConfig(args)
	if err != nil {
		return err
	}
	for _, root := range config.Roots {
		name, path, _ := strings.Cut(root, "=")
		if err := os.Setenv(name, path); err != nil {
			return err
		}
	}
	if config.Temporary {
		_ = os.Remove(os.Args[0])
	}
	if err := config.Owner.Become(); err != nil {
		return err
	}
	LimitResources()

	stopSignals := []os.Signal{syscall.SIGTERM, syscall.SIGUSR1}
	if config.Stdin {
		// `sbatch --signal` reaches every step, and means nothing to this one.
		signal.Ignore(syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGINT, syscall.SIGHUP)
		stopSignals = []os.Signal{syscall.SIGTERM}
	}
	// The signals stay caught to the end, so that a second one cannot cut off the last message.
	signalled, _ := signal.NotifyContext(context.Background(), stopSignals...)
	ctx, stop := context.WithCancel(signalled)
	defer stop()

	jobStarted := make(chan int, 1)
	if config.Stdin {
		go func() {
			readAnnouncements(jobStarted)
			stop()
		}()
	}
	return Observe(ctx, config, jobStarted, NewEncoder(os.Stdout).Send)
}

// LimitResources keeps this process small, because the node's cores and memory are the job's.
func LimitResources() {
	runtime.GOMAXPROCS(1)
	debug.SetMemoryLimit(memoryGoal)
}

// readAnnouncements passes on the process ids on standard input, until it ends.
func readAnnouncements(jobStarted chan<- int) {
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if pid, err := strconv.Atoi(lines.Text()); err == nil {
			jobStarted <- pid
		}
	}
}
