package launches

import (
	"slices"
	"time"
)

// group is the stints of one launch, in the order in which they joined it.
type group struct {
	members []member
	// numbers holds the number of its stint on each of its nodes.
	numbers map[*Node]int
	// ended is zero while some stint runs.
	began, ended time.Time
	// localRanks is the sum of what its stints say of the ranks on their own nodes.
	localRanks int
	// launcher is nil if it was not seen.
	launcher *Launcher
}

// member is a stint and its node.
type member struct {
	*MeasuredStint
	node *Node
}

func (g *group) add(m member) {
	isFirst := len(g.members) == 0
	if isFirst || m.BeganAt.Before(g.began) {
		g.began = m.BeganAt
	}
	if isFirst || m.EndedAt.IsZero() || !g.ended.IsZero() && m.EndedAt.After(g.ended) {
		g.ended = m.EndedAt
	}
	g.members = append(g.members, m)
	g.numbers[m.node] = m.Number
	g.localRanks += m.Account.Local
}

func (g *group) isOn(n *Node) bool {
	_, found := g.numbers[n]
	return found
}

// isComplete reports whether its ranks say that the launch has no further node.
func (g *group) isComplete() bool {
	size := g.members[0].Account.Layout
	return size.World > 0 && g.localRanks >= size.World || size.Nodes > 0 && len(g.numbers) >= size.Nodes
}

// precedes reports whether a node ran this launch before the other. Either may be nil.
func (g *group) precedes(other *group) bool {
	if g == nil || other == nil {
		return false
	}
	i := slices.IndexFunc(g.members, func(m member) bool { return other.isOn(m.node) && !m.Overlapped })
	return i >= 0 && g.members[i].Number < other.numbers[g.members[i].node]
}

// grouping sorts the nodes' stints into launches.
type grouping struct {
	// oneClock is that of the [Job].
	oneClock bool
	groups   []*group
	groupOf  map[*MeasuredStint]*group
}

// groupStints returns the launches in order of their start.
func groupStints(nodes Nodes, oneClock bool) []*group {
	all := &grouping{oneClock: oneClock, groupOf: map[*MeasuredStint]*group{}}
	var keyed, keyless, daemonless []member
	for i := range nodes.list {
		n := &nodes.list[i]
		for j := range n.Stints {
			switch m := (member{&n.Stints[j], n}); {
			case m.Key == "":
				keyless = append(keyless, m)
			case m.Family == "":
				daemonless = append(daemonless, m)
			default:
				keyed = append(keyed, m)
			}
		}
	}
	byKey := map[string]*group{}
	for _, m := range slices.Concat(keyed, daemonless) {
		g := byKey[m.Key]
		// The prolog that srun runs has the step's variables, and is none of its ranks.
		isProlog := g != nil && m.Family == "" && g.members[0].Family != "" && (g.isOn(m.node) || g.isComplete())
		if !isProlog {
			byKey[m.Key] = all.join(g, m)
		}
	}
	if oneClock {
		slices.SortStableFunc(keyless, func(a, b member) int { return a.BeganAt.Compare(b.BeganAt) })
	}
	for _, m := range keyless {
		all.join(all.groupThatFits(m), m)
	}
	return all.inOrder()
}

// join adds a stint to a group or, given none, to a new one.
func (all *grouping) join(g *group, m member) *group {
	if g == nil {
		g = &group{numbers: map[*Node]int{}}
		all.groups = append(all.groups, g)
	}
	g.add(m)
	all.groupOf[m.MeasuredStint] = g
	return g
}

// groupThatFits returns the first launch that a stint without a key can be part of, or
// nil. Where times cannot be compared, the launch's size and program stand in for them.
func (all *grouping) groupThatFits(m member) *group {
	endsBefore := func(ended, began time.Time) bool { return !ended.IsZero() && ended.Before(began) }
	previous, next := all.neighbours(m)
	for _, g := range all.groups {
		switch {
		case g.isOn(m.node) || g.precedes(previous) || next.precedes(g):
		case all.oneClock && (endsBefore(g.ended, m.BeganAt) || endsBefore(m.EndedAt, g.began)):
		case !all.oneClock && (g.isComplete() || g.members[0].Program != m.Program):
		default:
			return g
		}
	}
	return nil
}

// neighbours returns the launches that a stint's node ran just before and after it.
// Either may be nil. Launches that overlap may start in another order on each node.
func (all *grouping) neighbours(m member) (previous, next *group) {
	if m.Overlapped {
		return nil, nil
	}
	for i := range m.node.Stints {
		s := &m.node.Stints[i]
		switch g := all.groupOf[s]; {
		case g != nil && s.Number < m.Number:
			previous = g
		case g != nil && s.Number > m.Number:
			return previous, g
		}
	}
	return previous, nil
}

// inOrder goes by the clocks. Where those may differ, each node's own order outranks them.
func (all *grouping) inOrder() (ordered []*group) {
	slices.SortStableFunc(all.groups, func(a, b *group) int { return a.began.Compare(b.began) })
	if all.oneClock {
		return all.groups
	}
	placed := map[*group]bool{nil: true}
	var place func(g *group)
	place = func(g *group) {
		if placed[g] {
			return
		}
		placed[g] = true
		for _, m := range g.members {
			previous, _ := all.neighbours(m)
			place(previous)
		}
		ordered = append(ordered, g)
	}
	for _, g := range all.groups {
		place(g)
	}
	return ordered
}
