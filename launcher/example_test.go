package launcher_test

import (
	"fmt"

	"ibwrap/launcher"
)

func ExampleNewPlan() {
	plan := launcher.NewPlan([]string{"mpirun_rsh", "-np", "3", "n1", "n2", "n1", "MV2_IBA_HCA=mlx5_0", "./app"})
	fmt.Println(plan.Family, plan.Settings, plan.Programs)
	for _, host := range plan.Hosts {
		fmt.Println(host.Name)
	}
	// Output:
	// mpirun_rsh [MV2_IBA_HCA=mlx5_0] [./app]
	// n1
	// n2
}
