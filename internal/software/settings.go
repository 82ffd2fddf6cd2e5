package software

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/mcaconf"
	"ibwrap/internal/stacks"
	"ibwrap/internal/textfile"
	"ibwrap/sampler"
)

const (
	maxConfigSize = mcaconf.MaxSize
	maxValueSize  = 512
)

// settingsByName holds the setting of each name that counts.
type settingsByName map[string]sampler.Setting

// settings returns the known settings that are in force, and no other variable.
// mpi and ucx are the paths of those libraries, or "".
func (s *Subject) settings(mpi, ucx string) []sampler.Setting {
	siteDir := mcaconf.SiteDir(s.root, cmp.Or(s.env.Get("OPAL_PREFIX"), prefixOf(mpi)))
	inFiles := s.readPlainFiles(slices.Concat(s.ucxFiles(cmp.Or(ucx, mpi)), s.ncclFiles()))
	s.readMCAFiles(inFiles, s.openMPIFiles(siteDir))
	final := settingsByName{}
	s.readMCAFiles(final, []string{filepath.Join(siteDir, stacks.OverrideFile)})

	var settings []sampler.Setting
	for _, name := range stacks.Known().Settings {
		setting := inFiles[name]
		value, isSet := s.env.Lookup(name)
		// Open MPI 5 copies its files' parameters into the ranks' environment.
		copied := s.ofRank && strings.HasPrefix(name, stacks.MCAPrefix) && setting.Name != "" && setting.Value == value
		if isSet && !copied {
			setting = sampler.Setting{Name: name, Value: value, Origin: sampler.OriginEnvironment}
		}
		setting = cmp.Or(final[name], setting)
		if setting.Name != "" {
			setting.Value = setting.Value[:min(len(setting.Value), maxValueSize)]
			settings = append(settings, setting)
		}
	}
	return settings
}

// prefixOf returns the directory in which a library's package is installed, or "".
func prefixOf(library string) string {
	return library[:max(0, strings.LastIndex(filepath.Dir(library), "/lib"))]
}

// below returns a path below the directory that a variable names, or "" if it names none.
func (s *Subject) below(variable, name string) string {
	if dir := s.env.Get(variable); dir != "" {
		return filepath.Join(dir, name)
	}
	return ""
}

// openMPIFiles lists Open MPI's files, weakest first (opal/mca/base/mca_base_var.c, 4.1).
// In each of its own lists, the file on the left wins.
func (s *Subject) openMPIFiles(siteDir string) []string {
	listed := func(parameter string) []string {
		isSeparator := func(r rune) bool { return r == ',' || r == ':' }
		return strings.FieldsFunc(s.env.Get(stacks.MCAPrefix+parameter), isSeparator)
	}
	usual := listed("mca_base_param_files")
	if len(usual) == 0 {
		usual = []string{s.below("HOME", mcaconf.UserFile), filepath.Join(siteDir, mcaconf.SiteFile)}
	}
	// These are the files of --tune and -am.
	var tuning []string
	dirs := slices.Concat(listed("mca_base_param_file_path_force"), listed("mca_base_param_file_path"), []string{s.cwd})
	for _, name := range slices.Concat(listed("mca_base_envar_file_prefix"), listed("mca_base_param_file_prefix")) {
		for _, dir := range dirs {
			if path := filepath.Join(dir, name); !filepath.IsAbs(name) && hostfs.Exists(s.file(path)) {
				name = path
			}
		}
		tuning = append(tuning, name)
	}
	files := slices.Concat(tuning, usual)
	slices.Reverse(files)
	return files
}

// ucxFiles lists UCX's files, weakest first (src/ucs/config/parser.c, 1.13 to 1.21).
func (s *Subject) ucxFiles(library string) []string {
	files := []string{hostfs.Etc("ucx/ucx.conf")}
	if prefix := prefixOf(library); prefix != "" {
		files = append(files, filepath.Join(prefix, "etc/ucx.conf"), filepath.Join(prefix, "etc/ucx/ucx.conf"))
	}
	files = append(files, s.below("HOME", "ucx.conf"), s.below("UCX_CONFIG_DIR", "ucx.conf"))
	if s.cwd != "" {
		files = append(files, filepath.Join(s.cwd, "ucx.conf"))
	}
	return files
}

// ncclFiles lists NCCL's files, weakest first (src/misc/param.cc, 2.23).
func (s *Subject) ncclFiles() []string {
	return []string{hostfs.Etc("nccl.conf"), cmp.Or(s.env.Get("NCCL_CONF_FILE"), s.below("HOME", ".nccl.conf"))}
}

func (s *Subject) ncclSetting(name string) string {
	return cmp.Or(s.env.Get(name), s.readPlainFiles(s.ncclFiles())[name].Value)
}

func (s *Subject) readText(path string) string {
	if path == "" {
		return ""
	}
	text, _ := textfile.Read(s.file(path), maxConfigSize)
	return text
}

func fileOrigin(path string, line int) string { return path + ":" + strconv.Itoa(line) }

func (s *Subject) readMCAFiles(settings settingsByName, paths []string) {
	for _, path := range paths {
		for entry := range mcaconf.Parse(s.readText(path)) {
			// mpirun puts the variables of -x into the environment itself.
			if !entry.Export {
				settings[entry.Name] = sampler.Setting{Name: entry.Name, Value: entry.Value, Origin: fileOrigin(path, entry.Line)}
			}
		}
	}
}

func (s *Subject) readPlainFiles(paths []string) settingsByName {
	settings := settingsByName{}
	for _, path := range paths {
		for line, setting := range parseSettings(s.readText(path)) {
			setting.Origin = fileOrigin(path, line)
			settings[setting.Name] = setting
		}
	}
	return settings
}

// parseSettings reads "NAME=value" lines, as UCX's and NCCL's files have them. It
// skips the sections of ucx.conf that hold only for some processors or machines.
func parseSettings(text string) iter.Seq2[int, sampler.Setting] {
	return func(yield func(int, sampler.Setting) bool) {
		conditional := false
		for number, line := range textfile.Lines(text) {
			name, value, isAssignment := strings.Cut(line, "=")
			name = strings.TrimSpace(name)
			switch {
			case strings.HasPrefix(line, "["):
				conditional = false
			case strings.HasPrefix(name, "CPU ") || name == "Product name":
				conditional = true
			case isAssignment && name != "" && !conditional:
				if !yield(number, sampler.Setting{Name: name, Value: strings.Trim(strings.TrimSpace(value), `"'`)}) {
					return
				}
			}
		}
	}
}
