package probe

// maxSurveyRounds is enough for every pair of 16 nodes.
const maxSurveyRounds = 15

// match is two nodes, by their numbers, that measure each other.
type match [2]int

// surveyRounds returns rounds in which each node has at most one partner, and no pair
// comes twice. Up to 16 nodes, they hold every pair.
//
// Among an odd number of nodes, each round pairs those whose numbers have one sum, modulo
// that number, which leaves one node out. With an even number, the last node is set aside
// and takes whichever is left out. A large job's sums are evenly spread, so each node
// meets partners from all over the list, and thus behind other switches too.
func surveyRounds(nodes int) [][]match {
	odd := nodes - 1 + nodes%2
	rounds := make([][]match, min(odd, maxSurveyRounds))
	for round := range rounds {
		sum := round * odd / len(rounds)
		for node := range odd {
			switch partner := (sum - node + odd) % odd; {
			case node < partner:
				rounds[round] = append(rounds[round], match{node, partner})
			case node == partner && odd < nodes:
				rounds[round] = append(rounds[round], match{node, odd})
			}
		}
	}
	return rounds
}
