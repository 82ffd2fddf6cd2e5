package launcher_test

import (
	"fmt"

	"ibwrap/launcher"
)

func ExampleNewPlan() {
	plan := launcher.NewPlan([]string{"mpirun_rsh", "-np", "3", "n1", "n2", "n1", "MV2_IBA_HCA=mlx5_0", "./app"})
	fmt.Println(plan.Family, plan.HostNames(), plan.Settings, plan.Programs)
	// Output: mpirun_rsh [n1 n2] [MV2_IBA_HCA=mlx5_0] [./app]
}
