package diagnose

import (
	"fmt"
	"math"
)

// DescribeShare words a share of the run as the estimate that it is.
func DescribeShare(share float64) string {
	const step = 5
	if percent := step * math.Round(100*share/step); percent > 0 {
		return fmt.Sprintf("data waited for the network about %.0f%% of the time", percent)
	}
	return "data waited for the network under 5% of the time, not counting the delay of each small message"
}
