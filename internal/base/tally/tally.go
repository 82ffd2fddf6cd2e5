// Package tally finds what is usual among nodes.
package tally

import "cmp"

// Counts says how many nodes have each value.
type Counts[T cmp.Ordered] map[T]int

// Winner returns the commonest value. The greater wins a tie.
func (c Counts[T]) Winner() T {
	var best T
	most := 0
	for value, count := range c {
		if count > most || (count == most && value > best) {
			best = value
			most = count
		}
	}
	return best
}

// Norms finds the usual value of some property of the nodes' ports or interfaces.
type Norms[T cmp.Ordered] map[group]Counts[T]

// group is the things of one name, or else of one kind.
type group struct{ name, kind string }

// Add counts the value of one node's port or interface.
func (n Norms[T]) Add(name, kind string, value T) {
	for _, g := range []group{{name: name}, {kind: kind}} {
		if n[g] == nil {
			n[g] = Counts[T]{}
		}
		n[g][value]++
	}
}

// Usual returns the commonest value for a name or, if no other node has that name,
// for its whole kind.
func (n Norms[T]) Usual(name, kind string) T {
	named := n[group{name: name}]
	if len(named) < 2 && named[named.Winner()] < 2 {
		return n[group{kind: kind}].Winner()
	}
	return named.Winner()
}
