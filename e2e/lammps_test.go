package e2e

import "testing"

const lammpsFinished = "Total wall time"

func TestLAMMPSFromEthernetToIPoIB(t *testing.T) {
	onlyInTestAll(t)
	l := lab(t)
	write(t, l.home+"/melt", read(t, "lab/melt.lammps"), 0o644)
	job := typedJob{"", "mpirun -H n1,n2,n3" + overEth0, "lmp -in melt -var steps 2000"}
	cause := l.run(job.script("--require ipoib")).exits(90).says(lammpsFinished).
		record().is("ethernet", 3, 3).firstCause("disabled-by-setting", "btl_tcp_if_include eth0")
	l.run(job.withFix(t, cause.Fix).script("--require ipoib")).exits(0).says(lammpsFinished).record().is("ipoib", 3, 3)
}

func TestLAMMPSOnInfiniBand(t *testing.T) {
	onlyInTestAll(t)
	g := infiniBand(t)
	write(t, g.control+"/melt", read(t, "lab/melt.lammps"), 0o644)
	g.run("ibwrap --require verbs "+guestUCX+" lmp -in /ctl/melt -var steps 50").exits(0).says(lammpsFinished).
		record().is("verbs", 2, 2).hasVerbsBasis("job")
}
