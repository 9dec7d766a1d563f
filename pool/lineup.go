package pool

// lineup has what the scanning strategies need of their candidates, side by side
// in memory. Following a thousand nodes' pointers would cost a pick more than
// the rest of its request.
type lineup struct {
	nodes       []*Node
	places      []place
	totalWeight int
	isUniform   bool // all weights are the same
	// settled is the view's list of candidates, which is never modified. While
	// picks are among those, the places stay as they are.
	settled       []*Node
	isSettled     bool
	settledWeight int
}

type place struct {
	turn, weight int
	hashKey      uint64
}

// of returns the candidates' places, valid until the next call.
func (l *lineup) of(candidates []*Node) []place {
	isSettled := len(candidates) == len(l.settled) && &candidates[0] == &l.settled[0]
	if isSettled && l.isSettled {
		return l.places
	}
	for i, n := range l.nodes {
		n.turn = l.places[i].turn
	}
	l.nodes, l.places, l.totalWeight, l.isSettled = append(l.nodes[:0], candidates...), l.places[:0], 0, isSettled
	l.isUniform = true
	for _, n := range candidates {
		l.isUniform = l.isUniform && n.Weight == candidates[0].Weight
		l.places = append(l.places, place{n.turn, n.Weight, n.hashKey})
		l.totalWeight += n.Weight
	}
	if isSettled && l.totalWeight != l.settledWeight {
		// Credit from a much longer cycle would skew many of the new ones.
		l.settledWeight = l.totalWeight
		for i := range l.places {
			l.places[i].turn = min(max(l.places[i].turn, -l.totalWeight), l.totalWeight)
		}
	}
	return l.places
}

func (l *lineup) settle(candidates []*Node) { l.settled, l.isSettled = candidates, false }
