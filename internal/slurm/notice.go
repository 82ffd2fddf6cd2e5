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

// claimNotice returns the notice if the job is complete, fell back, and no
// other node has claimed the telling.
func (h *Hook) claimNotice(s *spool) string {
	names := s.names(h.Job.dir(), 0)
	// Only the last to finish reads the others' entries.
	if len(names) < h.Nodes || slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, "."+startSuffix) }) {
		return ""
	}
	reader, err := Open([]string{h.Spool}, func(string) {})
	if err != nil {
		return ""
	}
	record, err := reader.Record(h.Job, 0, h.Profile)
	if err != nil || !record.Fallback || s.create(path.Join(h.Job.dir(), noticeFile), nil) != nil {
		return ""
	}
	notice := fmt.Sprintf("\nibwrap: FALLBACK in job %s: %s\n", h.Job, record.Headline())
	if len(record.Findings) > 0 && record.Findings[0].Cause && record.Findings[0].ID != "cause-unknown" {
		notice += "ibwrap: " + screen.Printable(record.Findings[0].Message) + "\n"
	}
	return notice + "ibwrap: for the cause and its fix, put ibwrap before mpirun or srun in the job script\n"
}

// appendAsUser adds text to the job's output. The path is the user's choice, so
// the process first becomes that user, for good.
func (h *Hook) appendAsUser(text string) error {
	output := h.outputPath()
	if output == "" || h.uid <= 0 || h.gid < 0 {
		return nil
	}
	if os.Getuid() != h.uid {
		if err := errors.Join(syscall.Setgroups(h.groups()), syscall.Setgid(h.gid), syscall.Setuid(h.uid)); err != nil {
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
		output = ""
		for line := range strings.Lines(runSystem("scontrol", "show", "job", h.Component.String())) {
			if value, found := strings.CutPrefix(strings.TrimSpace(line), "StdOut="); found && output == "" {
				output = value
			}
		}
	}
	if output != "" && !filepath.IsAbs(output) {
		output = filepath.Join(os.Getenv("SLURM_JOB_WORK_DIR"), output)
	}
	if !filepath.IsAbs(output) {
		return ""
	}
	return output
}

// groups asks id(1), because a static program cannot read LDAP.
func (h *Hook) groups() []int {
	groups := []int{h.gid}
	for word := range strings.FieldsSeq(runSystem("id", "-G", strconv.Itoa(h.uid))) {
		if group, err := strconv.Atoi(word); err == nil {
			groups = append(groups, group)
		}
	}
	return groups
}

// runSystem returns a command's output, or "". A hook has no PATH unless its
// script sets one.
func runSystem(name string, args ...string) string {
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
