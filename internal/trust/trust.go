// Package trust checks that no ordinary user could have planted or changed a path.
package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxLinks = 40

// Owner is a file's user and group.
type Owner struct{ UID, GID int }

// OwnerOf returns the owner in a file's status.
func OwnerOf(info fs.FileInfo) Owner {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return Owner{int(stat.Uid), int(stat.Gid)}
}

// File accepts a file that only root or the caller controls, along its whole path.
func File(path string) error {
	_, err := check(path, false)
	return err
}

// Directory is File for a directory that root may have given to a service
// account. It returns the owner.
func Directory(path string) (Owner, error) { return check(path, true) }

// Parent accepts a directory in which root may create one of its own.
func Parent(path string) error {
	_, err := walkTo(path, false)
	return err
}

func check(path string, mayDelegate bool) (Owner, error) {
	w, err := walkTo(path, mayDelegate)
	if err != nil {
		return Owner{}, err
	}
	info, err := os.Lstat(w.at)
	if err != nil {
		return Owner{}, err
	}
	if writableByOthers(info) {
		return Owner{}, fmt.Errorf("%s is writable by others than its owner", w.at)
	}
	if w.account != 0 && OwnerOf(info).UID != w.account {
		return Owner{}, fmt.Errorf("%s is in a directory of uid %d, who could replace it", w.at, w.account)
	}
	return OwnerOf(info), nil
}

// walkTo follows the path one element at a time, links included.
func walkTo(path string, mayDelegate bool) (*walk, error) {
	path, err := filepath.Abs(path)
	w := &walk{at: "/", rest: strings.Split(path, "/"), mayDelegate: mayDelegate}
	for err == nil && len(w.rest) > 0 {
		err = w.step()
	}
	return w, err
}

type walk struct {
	at          string
	rest        []string
	links       int
	mayDelegate bool
	// account is the other user who owns part of the path, or 0.
	account int
}

func (w *walk) step() error {
	next := filepath.Join(w.at, w.rest[0])
	w.rest = w.rest[1:]
	parent, err := os.Lstat(w.at)
	if err != nil {
		return err
	}
	info, err := os.Lstat(next)
	if err != nil {
		return err
	}
	// In a sticky directory such as /tmp, others can create names but not replace them.
	open := writableByOthers(parent)
	if open && parent.Mode()&fs.ModeSticky == 0 {
		return fmt.Errorf("%s is writable by others than its owner", w.at)
	}
	if uid := OwnerOf(info).UID; uid != 0 && uid != os.Getuid() {
		if !w.mayDelegate || open || !info.IsDir() || w.account != 0 && w.account != uid {
			return fmt.Errorf("%s belongs to uid %d, not to root", next, uid)
		}
		w.account = uid
	}
	if info.Mode()&fs.ModeSymlink == 0 {
		w.at = next
		return nil
	}
	target, err := os.Readlink(next)
	if w.links++; err != nil || w.links > maxLinks {
		return errors.Join(err, fmt.Errorf("%s: cannot follow the link", next))
	}
	if filepath.IsAbs(target) {
		w.at = "/"
	}
	w.rest = append(strings.Split(target, "/"), w.rest...)
	return nil
}

func writableByOthers(info fs.FileInfo) bool {
	return info.Mode()&0o002 != 0 || info.Mode()&0o020 != 0 && OwnerOf(info).GID != 0
}
