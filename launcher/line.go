package launcher

import "ibwrap/internal/model/cmdline"

// Line returns the command line in its parts.
func (p *Plan) Line() cmdline.Line {
	if len(p.argv) == 0 {
		return cmdline.Line{}
	}
	line := cmdline.Line{
		Prefixes: p.argv[:p.launcherIndex],
		Launcher: p.argv[p.launcherIndex],
		Rest:     p.argv[p.launcherIndex+1:],
	}
	line.Path, _ = p.lookPath(line.Launcher)
	grammars := map[Family]grammar{
		OpenMPI: openMPIGrammar,
		Hydra:   hydraGrammar,
		Intel:   hydraGrammar,
		Srun:    srunGrammar,
		PALS:    palsGrammar,
		Aprun:   aprunGrammar,
	}
	readOption, known := grammars[p.Family]
	if !known {
		return line
	}
	var options []option
	options, line.Rest = p.readOptions(line.Rest, readOption)
	for _, o := range options {
		line.Options = append(line.Options, cmdline.Option{Name: o.name, Values: o.values, Words: o.words})
	}
	return line
}
