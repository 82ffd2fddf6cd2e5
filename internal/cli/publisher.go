package cli

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"
)

// publisherFor reads the output flags. Text goes to that stream, unless a
// format has taken it.
func publisherFor(c *cli.Context, text *os.File) (*outputs, error) {
	var files []outputFile
	for _, format := range outputFormats() {
		if path := c.String(string(format)); path != "" && hasFlag(c.Command, string(format)) {
			files = append(files, outputFile{Format: format, Path: path})
		}
	}
	publisher, err := newOutputs(files, text)
	if err != nil {
		return nil, err
	}
	publisher.Style, err = textStyle(c, publisher.Text)
	return publisher, err
}

// hasFlag tells a command's own flag from the top level's, which the library
// would fill from the environment for every command.
func hasFlag(command *cli.Command, name string) bool {
	return slices.ContainsFunc(command.Flags, func(flag cli.Flag) bool { return flag.Names()[0] == name })
}
