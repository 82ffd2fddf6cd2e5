package wrap

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// An srun outside an allocation runs $SLURM_PROLOG on this node once it has its
// nodes, and starts no task until that returns. ibwrap puts itself there under
// HookName, in a private directory with two FIFOs.
const (
	// HookName is the name under which ibwrap acts as srun's prolog.
	HookName = "ibwrap-srun-prolog"
	// The hook writes the allocation to one, and waits for the other to close.
	requestFIFO, releaseFIFO = "request", "release"
	// chainFile holds the path of the prolog that the hook took the place of.
	chainFile = "chain"
)

// srunHook is the wrapper's end.
type srunHook struct {
	dir           string
	request, hold *os.File
	// allocated delivers the Slurm variables of the new allocation.
	allocated chan []string
}

func newSrunHook(displaced string) (*srunHook, error) {
	dir, err := os.MkdirTemp("", "ibwrap-")
	if err != nil {
		return nil, err
	}
	h := &srunHook{dir: dir, allocated: make(chan []string, 1)}
	executable, err := os.Executable()
	var errRequest, errHold error
	h.request, errRequest = makeFIFO(filepath.Join(dir, requestFIFO))
	h.hold, errHold = makeFIFO(filepath.Join(dir, releaseFIFO))
	err = errors.Join(err, errRequest, errHold, os.Symlink(executable, filepath.Join(dir, HookName)),
		os.WriteFile(filepath.Join(dir, chainFile), []byte(displaced), 0o600))
	if err != nil {
		h.close()
		return nil, err
	}
	go func() {
		if line, err := bufio.NewReader(h.request).ReadString('\n'); err == nil {
			h.allocated <- strings.Fields(line)
		}
	}()
	return h, nil
}

func makeFIFO(path string) (*os.File, error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

func (h *srunHook) variable() string { return "SLURM_PROLOG=" + filepath.Join(h.dir, HookName) }

// release lets srun go on. Any later call of the hook finds no reader, and returns.
func (h *srunHook) release() {
	_ = h.request.Close()
	_ = h.hold.Close()
}

func (h *srunHook) close() {
	h.release()
	_ = os.RemoveAll(h.dir)
}

// ServeHook is the hook's end. It returns only if there is no other prolog to run.
func ServeHook(argv []string) {
	dir := filepath.Dir(argv[0])
	// If the wrapper has died, the opens and the read all return at once.
	hold, errHold := os.OpenFile(filepath.Join(dir, releaseFIFO), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	request, errRequest := os.OpenFile(filepath.Join(dir, requestFIFO), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errHold == nil && errRequest == nil {
		var variables []string
		for _, entry := range os.Environ() {
			for _, start := range []string{"SLURM_JOB_ID", "SLURM_JOB_NODELIST", "SLURM_HET_SIZE"} {
				if strings.HasPrefix(entry, start) {
					variables = append(variables, entry)
				}
			}
		}
		if _, err := io.WriteString(request, strings.Join(variables, " ")+"\n"); err == nil {
			_, _ = io.Copy(io.Discard, hold)
		}
	}
	if displaced, _ := os.ReadFile(filepath.Join(dir, chainFile)); len(displaced) > 0 {
		_ = syscall.Exec(string(displaced), append([]string{string(displaced)}, argv[1:]...), os.Environ())
	}
}
