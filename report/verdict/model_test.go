package verdict_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"ibwrap/profiles"
	"ibwrap/report/verdict"
)

var modelJobs = flag.Int("model-jobs", 4000, "how many imaginary jobs each test of the model draws")

// eachJob gives a test the same jobs at every run. A failure names the job by its seed.
func eachJob(test func(seed int, d dice, job *truth)) {
	for seed := range *modelJobs {
		d := dice{rand.New(rand.NewPCG(11, uint64(seed)))}
		test(seed, d, drawJob(d))
	}
}

// tcpIsLostInOtherTraffic reports whether on every node, the job's TCP is too
// little for the interfaces to show. Only its own sockets can.
func (t *truth) tcpIsLostInOtherTraffic(profile *profiles.Profile) bool {
	const headerAllowance, replyAllowance = 0.06, 0.01
	noise := float64(profile.Thresholds.NoiseFloor) + float64(profile.Thresholds.SocketNoise)*t.seconds
	return !slices.ContainsFunc(t.nodes, func(n nodeTruth) bool {
		known := t.othersTCP(&n).plus(n.output)
		allowed := known.times(headerAllowance).plus(flow{known.received, known.sent}.times(replyAllowance))
		return max(n.tcp.sent-allowed.sent, n.tcp.received-allowed.received) > noise
	})
}

func TestHidingEvidenceNeverTurnsAFallbackIntoAPass(t *testing.T) {
	profile := profiles.Default()
	eachJob(func(seed int, d dice, job *truth) {
		if d.chance(0.2) {
			job = job.withNeighbour(d)
		}
		if !job.judge(profile, seesAll).Fallback {
			return
		}
		for blind := seesAll + 1; blind < blindnesses; blind++ {
			result := job.judge(profile, blind)
			leavesNoTrace := blind == socketsNotCounted && job.tcpIsLostInOtherTraffic(profile)
			if result.Verdict == verdict.Verbs && !leavesNoTrace {
				t.Errorf("job %d passes with blindness %d: %+v", seed, blind, job)
			}
			if result.Certainty == verdict.Certain && blind != storageNotRead {
				t.Errorf("job %d would be ended with blindness %d: %+v", seed, blind, job)
			}
		}
	})
}

func TestAKnownOthersTrafficChangesNoVerdictButToUnknown(t *testing.T) {
	profile := profiles.Default()
	eachJob(func(seed int, d dice, job *truth) {
		alone := job.judge(profile, seesAll)
		sharedJob := job.withNeighbour(d)
		shared := sharedJob.judge(profile, seesAll)
		// A fallback stays one. Whether verbs were proved beside it may change.
		same := shared.Verdict == alone.Verdict || shared.Fallback && alone.Fallback
		// A neighbour can lift a doubt. Its RDMA has the ranks' own packets counted,
		// and what is allowed for its TCP's headers can cover a few unexplained bytes.
		provedByPackets := job.kind == onVerbs && shared.Verdict == verdict.Verbs
		covered := sharedJob.nodes[0].neighbourTCP.both() > 0 && !shared.Fallback
		doubtLifted := alone.Verdict == verdict.Unknown && (provedByPackets || covered)
		if !same && !doubtLifted && shared.Verdict != verdict.Unknown {
			t.Errorf("job %d was %s, and beside a neighbour is %s: %+v", seed, alone.Verdict, shared.Verdict, sharedJob)
		}
	})
}

// rate counts how often something happens.
type rate struct{ hits, of int }

func (r *rate) note(hit bool) {
	r.of++
	if hit {
		r.hits++
	}
}

func (r rate) share() float64 { return float64(r.hits) / float64(max(1, r.of)) }

func (r rate) String() string { return fmt.Sprintf("%d of %d (%.2f%%)", r.hits, r.of, 100*r.share()) }

// With -v and -model-jobs 100000, this prints the figures in docs/verdict.md.
func TestErrorRatesInTheModel(t *testing.T) {
	profile := profiles.Default()
	var tcpPassed, tcpMissed, idlePassed, idlePassedAsJob, falseAlarms, unknownAlone, unknownShared rate
	doubts := map[string]int{}
	eachJob(func(_ int, d dice, job *truth) {
		shared := d.chance(0.2)
		if shared {
			job = job.withNeighbour(d)
		}
		result := job.judge(profile, seesAll)
		passed, unknown := result.Verdict == verdict.Verbs, result.Verdict == verdict.Unknown
		switch {
		case job.kind == onTCP || job.kind == partlyOnTCP:
			tcpPassed.note(passed)
			tcpMissed.note(!result.Fallback)
			return
		case job.kind == sharedMemoryOnly:
			idlePassed.note(passed)
			idlePassedAsJob.note(passed && result.VerbsBasis == verdict.VerbsOfJob)
		case shared:
			unknownShared.note(unknown)
		default:
			unknownAlone.note(!passed)
			if i := slices.IndexFunc(result.Nodes, func(n verdict.Outcome) bool { return n.Doubt != "" }); i >= 0 {
				doubts[string(result.Nodes[i].Doubt)]++
			}
		}
		falseAlarms.note(result.Fallback)
	})
	t.Log("jobs on TCP that passed:", tcpPassed)
	t.Log("jobs on TCP that raised no alarm:", tcpMissed)
	t.Log("jobs without traffic that passed:", idlePassed, "; with verbs_basis job:", idlePassedAsJob)
	t.Log("false alarms:", falseAlarms)
	t.Log("healthy jobs on their own nodes that did not pass:", unknownAlone)
	for _, doubt := range slices.Sorted(maps.Keys(doubts)) {
		t.Logf("    %s: %d", doubt, doubts[doubt])
	}
	t.Log("healthy jobs on shared nodes that are unknown:", unknownShared)

	if tcpPassed.hits > 0 || idlePassedAsJob.hits > 0 {
		t.Error("a job passed with bytes that were taken for its own")
	}
	if falseAlarms.share() >= 0.001 {
		t.Error("1 in 1,000 jobs or more raised a false alarm")
	}
	if unknownAlone.share() >= 0.02 {
		t.Error("2% of healthy jobs or more did not pass")
	}
}
