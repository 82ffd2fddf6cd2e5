package diagnose

import "cmp"

// tally counts how many nodes have each value.
type tally[T cmp.Ordered] map[T]int

// winner returns the commonest value. The greater wins a tie.
func (t tally[T]) winner() T {
	var best T
	most := 0
	for value, count := range t {
		if count > most || (count == most && value > best) {
			best = value
			most = count
		}
	}
	return best
}

func (t tally[T]) total() int {
	total := 0
	for _, count := range t {
		total += count
	}
	return total
}

// norms finds the usual value of some property of the nodes' ports or interfaces.
type norms[T cmp.Ordered] struct {
	byName map[string]tally[T]
	byKind map[string]tally[T]
}

func newNorms[T cmp.Ordered]() norms[T] {
	return norms[T]{byName: map[string]tally[T]{}, byKind: map[string]tally[T]{}}
}

// add counts the value of one node's port or interface.
func (n norms[T]) add(name, kind string, value T) {
	if n.byName[name] == nil {
		n.byName[name] = tally[T]{}
	}
	if n.byKind[kind] == nil {
		n.byKind[kind] = tally[T]{}
	}
	n.byName[name][value]++
	n.byKind[kind][value]++
}

// usual returns the commonest value for a name or, if no other node has that name,
// for its whole kind.
func (n norms[T]) usual(name, kind string) T {
	if n.byName[name].total() < 2 {
		return n.byKind[kind].winner()
	}
	return n.byName[name].winner()
}
