package verdict

// exchange is bytes sent and received, indexed by sent and received.
type exchange [2]float64

func exchangeOf(t Traffic) exchange { return exchange{float64(t.Sent), float64(t.Received)} }

func (d *duplex) exchange() exchange { return exchange{d[sent].bytes, d[received].bytes} }

func total(parts ...exchange) (sum exchange) {
	for _, part := range parts {
		sum.add(part)
	}
	return sum
}

func (e *exchange) add(other exchange) {
	e[sent] += other[sent]
	e[received] += other[received]
}

// minus subtracts in each direction, down to zero.
func (e exchange) minus(other exchange) exchange {
	return exchange{max(0, e[sent]-other[sent]), max(0, e[received]-other[received])}
}

// limitedTo returns the lesser of the two in each direction.
func (e exchange) limitedTo(limit exchange) exchange {
	return exchange{min(e[sent], limit[sent]), min(e[received], limit[received])}
}

// reversed is the same traffic as seen from its other end.
func (e exchange) reversed() exchange { return exchange{e[received], e[sent]} }

func (e exchange) smaller() float64 { return min(e[sent], e[received]) }

func (e exchange) larger() float64 { return max(e[sent], e[received]) }

func (e exchange) sum() float64 { return e[sent] + e[received] }

// minusEitherWay subtracts bytes whose direction is not known. It takes them
// from the busier direction first, since MPI's traffic is the more even.
func (e exchange) minusEitherWay(bytes float64) exchange {
	left := max(0, e.sum()-bytes)
	smaller := min(e.smaller(), left/2)
	if e[sent] < e[received] {
		return exchange{smaller, left - smaller}
	}
	return exchange{left - smaller, smaller}
}
