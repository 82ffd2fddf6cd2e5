package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"ibwrap/internal/screen"
)

const commandTimeout = 2 * time.Second

// claimNotice returns the notice for a job that fell back, once all its nodes have
// ended. Only the first node to create the notice file gets it; the others get "".
func (h *Hook) claimNotice(s *spool) string {
	names := s.names(h.Job.dir())
	stillRunning := slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, "."+startSuffix) })
	// Only the last node to finish pays for reading the others' entries.
	if len(names) < h.Nodes || stillRunning {
		return ""
	}
	reader, err := Open([]string{h.Spool}, func(string) {})
	if err != nil {
		return ""
	}
	record, err := reader.Record(h.Job, 0, h.Profile)
	if err != nil || !record.Fallback {
		return ""
	}
	if err := s.create(path.Join(h.Job.dir(), noticeFile), nil); err != nil {
		return ""
	}
	notice := fmt.Sprintf("\nibwrap: FALLBACK in job %s: %s\n", h.Job, record.Headline())
	if len(record.Findings) > 0 && record.Findings[0].Cause && record.Findings[0].ID != "cause-unknown" {
		notice += "ibwrap: " + screen.Printable(record.Findings[0].Message) + "\n"
	}
	return notice + "ibwrap: for the cause and its fix, put ibwrap before mpirun or srun in the job script\n"
}

// appendAsUser adds text to the job's output. The path is the user's choice, so
// the process first becomes that user, and cannot change back.
func (h *Hook) appendAsUser(text string) error {
	output := h.outputPath()
	if output == "" || h.uid <= 0 || h.gid < 0 {
		return nil
	}
	if os.Getuid() != h.uid {
		err := errors.Join(syscall.Setgroups(h.groups()), syscall.Setgid(h.gid), syscall.Setuid(h.uid))
		if err != nil {
			return fmt.Errorf("cannot become the job's user for the notice: %w", err)
		}
	}
	file, err := os.OpenFile(output, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return fmt.Errorf("no notice: %w", err)
	}
	defer file.Close()
	// Through /proc/self/fd, the path could name the pipe that leads to syslog.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	_, err = file.WriteString(text)
	return err
}

// outputPath returns a batch job's output file, or "".
func (h *Hook) outputPath() string {
	output := strings.ReplaceAll(os.Getenv("SLURM_JOB_STDOUT"), "%j", h.Component.String())
	if output == "" || strings.ContainsAny(output, `%\`) {
		// Only Slurm can expand the other patterns.
		output = h.outputPathFromSlurm()
	}
	if output != "" && !filepath.IsAbs(output) {
		output = filepath.Join(os.Getenv("SLURM_JOB_WORK_DIR"), output)
	}
	if !filepath.IsAbs(output) {
		return ""
	}
	return output
}

func (h *Hook) outputPathFromSlurm() string {
	for line := range strings.Lines(commandOutput("scontrol", "show", "job", h.Component.String())) {
		output, found := strings.CutPrefix(strings.TrimSpace(line), "StdOut=")
		if found && output != "" {
			return output
		}
	}
	return ""
}

// groups returns the groups of the job's user. It asks id(1), because a static program cannot read LDAP.
func (h *Hook) groups() []int {
	groups := []int{h.gid}
	for word := range strings.FieldsSeq(commandOutput("id", "-G", strconv.Itoa(h.uid))) {
		if group, err := strconv.Atoi(word); err == nil {
			groups = append(groups, group)
		}
	}
	return groups
}

// commandOutput returns a command's output, or "". A hook has no PATH unless its
// script sets one.
func commandOutput(name string, args ...string) string {
	for _, candidate := range []string{name, "/usr/bin/" + name, "/usr/local/bin/" + name} {
		if program, err := exec.LookPath(candidate); err == nil {
			ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
			output, _ := exec.CommandContext(ctx, program, args...).Output()
			cancel()
			return string(output)
		}
	}
	return ""
}
