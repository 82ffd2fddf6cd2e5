package slurm

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"ibwrap/internal/trust"
)

// The spool's own mode decides who can read it; all below it is left open.
const spoolMode, dirMode, fileMode = 0o750, 0o755, 0o644

// spool is a hook's hold on the spool. No path can lead out of it.
type spool struct {
	*os.Root
	// borrowed means that the process is acting as the spool's owner.
	borrowed bool
}

// openSpool checks that no user controls the path. If the spool belongs to a
// service account, the process acts as that account until close.
func openSpool(dir string, jobUID int) (*spool, error) {
	owner, err := trust.Directory(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err = trust.Parent(filepath.Dir(filepath.Clean(dir))); err == nil {
			_ = os.Mkdir(dir, spoolMode)
			owner, err = trust.Directory(dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("the spool is not usable: %w", err)
	}
	s := &spool{borrowed: os.Geteuid() == 0 && owner.UID != 0}
	if s.borrowed && owner.UID == jobUID {
		return nil, fmt.Errorf("the spool %s belongs to the job's own user, who could forge its entries", dir)
	}
	if s.borrowed {
		err = errors.Join(syscall.Setgroups(nil), syscall.Setegid(owner.GID), syscall.Seteuid(owner.UID))
	}
	if err == nil {
		s.Root, err = os.OpenRoot(dir)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *spool) close() {
	if s.Root != nil {
		_ = s.Close()
	}
	if s.borrowed {
		_ = errors.Join(syscall.Seteuid(0), syscall.Setegid(0))
	}
}

// put writes a file so that a reader sees all of it or none.
func (s *spool) put(name string, data []byte) error {
	temporary := path.Join(path.Dir(name), "."+rand.Text())
	err := s.create(temporary, data)
	if err == nil {
		err = s.Rename(temporary, name)
	}
	if err != nil {
		_ = s.Remove(temporary)
	}
	return err
}

// create makes a file that does not exist yet, and its directory.
func (s *spool) create(name string, data []byte) error {
	var file *os.File
	var err error
	// Another node's expiry may remove the directory while it is still empty.
	for range 3 {
		if file, err = s.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if err := s.MkdirAll(path.Dir(name), dirMode); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (s *spool) putEntry(e *entry) error {
	var data bytes.Buffer
	if err := e.encode(&data); err != nil {
		return err
	}
	return s.put(path.Join(e.Job.dir(), e.fileName()), data.Bytes())
}

// names returns at most limit names in a directory, or all if limit is 0.
func (s *spool) names(dir string, limit int) []string {
	file, err := s.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	names, _ := file.Readdirnames(limit)
	return names
}
