// Command ibwrap tells which network an MPI job really used: native verbs,
// IPoIB or Ethernet. Put it before the launcher:
//
//	ibwrap mpirun -np 8 ./app
package main

import (
	"os"

	"ibwrap/internal/cli"
)

func main() { cli.Main(os.Args).Exit() }
