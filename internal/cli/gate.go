package cli

import (
	"github.com/urfave/cli/v2"

	"ibwrap/internal/job/wrap"
	"ibwrap/internal/model/gate"
	"ibwrap/report"
)

// gateFlags turn a record into an exit status.
func gateFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("require", "exit 90 or 91 unless the job used `TRANSPORT`: verbs, ipoib or ethernet"),
		viaFlag(),
		failOnFlag(),
	}
}

func viaFlag() cli.Flag {
	return textFlag("via", "require verbs, through this `LAYER`: openib, ucx, ofi, psm2 or nccl")
}

func failOnFlag() cli.Flag {
	return &cli.StringSliceFlag{
		Name:    "fail-on",
		Usage:   "exit 90 if a finding has one of these `IDS`, such as packet-loss,pcie-slow, or is at least a warning or an error",
		EnvVars: variable("fail-on"),
	}
}

// readDemands reads gateFlags.
func readDemands(c *cli.Context) (gate.Demands, error) {
	return gate.Parse(gate.Flags{Require: c.String("require"), Via: c.String("via"), FailOn: c.StringSlice("fail-on")})
}

// show judges a finished job's record by the demands, and publishes it.
func (in *invocation) show(publisher *outputs, record *report.Record, demands gate.Demands) error {
	in.status = wrap.StatusOf(record.ApplyGate(demands))
	return publisher.Publish(record)
}
