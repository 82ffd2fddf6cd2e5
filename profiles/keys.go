package profiles

import (
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"gopkg.in/yaml.v3"
)

const (
	profileSchema = 1
	maxPatterns   = 256
)

// key is one entry of a profile's YAML: either a value or a section.
type key struct {
	name    string
	value   value
	section []key
}

// value reads and writes one field of a Profile.
type value struct {
	set func(*yaml.Node) error
	get func() *yaml.Node
}

func (p *Profile) keys() []key {
	schema := profileSchema
	t := &p.Thresholds
	return []key{
		{name: "schema", value: scalar(&schema, parseSchema, strconv.Itoa)},
		{name: "description", value: scalar(&p.Description, parseText, formatText)},
		{name: "expect", value: scalar(&p.Expect, ParseTransport, formatText)},
		{name: "link_rate", value: scalar(&p.LinkRate, parseGigabits, humanize.Ftoa)},
		{name: "allow_tcp", value: share(&p.AllowTCP)},
		{name: "interfaces", section: []key{
			{name: "ignore", value: patterns(&p.Interfaces.Ignore)},
			{name: "ipoib", value: patterns(&p.Interfaces.IPoIB)},
			{name: "ethernet", value: patterns(&p.Interfaces.Ethernet)},
		}},
		{name: "thresholds", section: []key{
			{name: "noise_floor", value: size(&t.NoiseFloor)},
			{name: "socket_noise", value: size(&t.SocketNoise)},
			{name: "rdma_noise", value: size(&t.RDMANoise)},
			{name: "job_socket_floor", value: size(&t.JobSocketFloor)},
			{name: "min_share", value: share(&t.MinShare)},
			{name: "reply_share", value: share(&t.ReplyShare)},
			{name: "min_memlock", value: size(&t.MinMemlock)},
		}},
		{name: "slurm", section: []key{
			{name: "spool", value: scalar(&p.Slurm.Spool, parseDirectory, formatText)},
			{name: "keep_days", value: scalar(&p.Slurm.KeepDays, parseDays, strconv.Itoa)},
			{name: "notice", value: scalar(&p.Slurm.Notice, parseSwitch, strconv.FormatBool)},
		}},
	}
}

func scalar[T any](field *T, parse func(string) (T, error), format func(T) string) value {
	return value{
		set: func(node *yaml.Node) (err error) {
			if node.Kind != yaml.ScalarNode {
				return errors.New("wants a single value")
			}
			*field, err = parse(node.Value)
			return err
		},
		get: func() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: format(*field)} },
	}
}

func size(field *Size) value { return scalar(field, parseSize, formatSize) }

func share(field *float64) value {
	return scalar(field, parseShare, func(s float64) string { return humanize.Ftoa(100*s) + "%" })
}

func patterns(field *[]string) value {
	return value{
		set: func(node *yaml.Node) error {
			items := node.Content
			if node.Kind == yaml.ScalarNode && node.Tag != "!!null" {
				items = []*yaml.Node{node}
			}
			if node.Kind == yaml.MappingNode || len(items) > maxPatterns {
				return fmt.Errorf("wants a list of at most %d interface names or patterns", maxPatterns)
			}
			*field = nil
			for _, item := range items {
				item = resolve(item)
				if _, err := path.Match(item.Value, ""); err != nil || item.Value == "" || strings.ContainsAny(item.Value, ", ") {
					return fmt.Errorf(`%q is not an interface name or pattern; write a list as [eno1, "docker*"]`, item.Value)
				}
				*field = append(*field, item.Value)
			}
			return nil
		},
		get: func() *yaml.Node {
			list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
			for _, pattern := range *field {
				list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: pattern})
			}
			return list
		},
	}
}

func parseText(text string) (string, error) { return text, nil }

func formatText[T ~string](text T) string { return string(text) }

func parseSchema(text string) (int, error) {
	if text != strconv.Itoa(profileSchema) {
		return 0, fmt.Errorf("this ibwrap reads schema %d, not %q", profileSchema, text)
	}
	return profileSchema, nil
}

func parseGigabits(text string) (float64, error) {
	rate, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(strings.ToLower(text), "gb/s")), 64)
	if plausible := rate >= 0 && rate <= 1e5; err != nil || !plausible {
		return 0, fmt.Errorf("%q is not a rate in Gb/s, such as 100", text)
	}
	return rate, nil
}

func parseSize(text string) (Size, error) {
	bytes, err := humanize.ParseBytes(text)
	// A comma is a decimal point to some and a thousands separator to others.
	if err != nil || strings.Contains(text, ",") || bytes > 1<<50 {
		return 0, fmt.Errorf("%q is not a size, such as 512 KiB or 1.5 MB", text)
	}
	return Size(bytes), nil
}

func formatSize(s Size) string {
	if back, err := parseSize(humanize.IBytes(uint64(s))); err == nil && back == s {
		return humanize.IBytes(uint64(s))
	}
	return strconv.FormatUint(uint64(s), 10)
}

func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	s, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	// A bare 0.5 or 1 could be a fraction or a percentage.
	if plausible := s >= 0 && s < 100 && (percent || s == 0); err != nil || !plausible {
		return 0, fmt.Errorf("%q is not a percentage below 100, such as 5%%", text)
	}
	return s / 100, nil
}

func parseDirectory(text string) (string, error) {
	if !path.IsAbs(text) {
		return "", fmt.Errorf("%q is not an absolute path", text)
	}
	return text, nil
}

func parseDays(text string) (int, error) {
	days, err := strconv.ParseUint(text, 10, 15)
	if err != nil {
		return 0, fmt.Errorf("%q is not a number of days", text)
	}
	return int(days), nil
}

func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}
