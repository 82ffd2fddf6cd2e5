package profiles_test

import (
	"fmt"

	"ibwrap/profiles"
)

func ExampleDefault() {
	profile := profiles.Default()
	fmt.Println(profile.Expect, profile.Thresholds.NoiseFloor, profile.Thresholds.MinShare)
	// Output: verbs 1048576 0.05
}
