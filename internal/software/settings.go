package software

import (
	"cmp"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ibwrap/internal/hostfs"
	"ibwrap/internal/stacks"
	"ibwrap/internal/textfile"
	"ibwrap/sampler"
)

const (
	maxConfigSize = 1 << 20
	maxValueSize  = 512
)

// settings returns the known settings that are in force, and no other variable.
func (s *Subject) settings(library string) []sampler.Setting {
	known := stacks.Known()
	var usual, final = map[string]sampler.Setting{}, map[string]sampler.Setting{}
	places := s.places(library)
	for _, file := range known.Files {
		place, rest, _ := strings.Cut(file.Path, "/")
		if places[place] == "" {
			continue
		}
		path := filepath.Join(places[place], rest)
		text, _ := textfile.Read(s.file(path), maxConfigSize)
		for line, setting := range parseSettings(text) {
			setting.Name, setting.Origin = file.Prefix+setting.Name, path+":"+strconv.Itoa(line)
			if file.Final {
				final[setting.Name] = setting
			} else {
				usual[setting.Name] = setting
			}
		}
	}
	var settings []sampler.Setting
	for _, k := range known.Settings {
		var fromEnv sampler.Setting
		if value, set := s.env.Lookup(k.Name); set {
			fromEnv = sampler.Setting{Name: k.Name, Value: value, Origin: sampler.OriginEnvironment}
		}
		if setting := cmp.Or(final[k.Name], fromEnv, usual[k.Name]); setting.Name != "" && !slices.ContainsFunc(settings, named(k.Name)) {
			setting.Value = setting.Value[:min(len(setting.Value), maxValueSize)]
			settings = append(settings, setting)
		}
	}
	return settings
}

func named(name string) func(sampler.Setting) bool {
	return func(s sampler.Setting) bool { return s.Name == name }
}

// places gives the directories that stacks.yaml names in braces.
func (s *Subject) places(library string) map[string]string {
	places := map[string]string{
		"{etc}": hostfs.Etc(), "{home}": s.env.Get("HOME"), "{cwd}": s.cwd, "{ucx_config_dir}": s.env.Get("UCX_CONFIG_DIR"),
		"{sysconf}": hostfs.Etc("openmpi"),
	}
	prefix := s.env.Get("OPAL_PREFIX")
	if at := strings.LastIndex(filepath.Dir(library), "/lib"); prefix == "" && at > 0 {
		prefix = library[:at]
	}
	// A distribution's own MPI keeps its settings in /etc.
	switch {
	case strings.HasPrefix(prefix, "/usr/lib64/openmpi"):
		dirs, _ := filepath.Glob(s.etc("openmpi-*"))
		if len(dirs) > 0 {
			places["{sysconf}"] = hostfs.Etc(filepath.Base(dirs[0]))
		}
	case prefix != "" && prefix != "/usr" && !strings.HasPrefix(prefix, "/usr/lib/"):
		places["{prefix}"], places["{sysconf}"] = prefix, filepath.Join(prefix, "etc")
	}
	return places
}

// parseSettings reads "name = value" lines, as MCA, UCX and NCCL files have them.
func parseSettings(text string) iter.Seq2[int, sampler.Setting] {
	return func(yield func(int, sampler.Setting) bool) {
		for number, line := range textfile.Lines(text) {
			name, value, ok := strings.Cut(line, "=")
			setting := sampler.Setting{Name: strings.TrimSpace(name), Value: strings.Trim(strings.TrimSpace(value), `"'`)}
			if ok && setting.Name != "" && !yield(number, setting) {
				return
			}
		}
	}
}
