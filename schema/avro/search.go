package avro

import "github.com/outboxrouter/outbox-router/schema/strictjson"

// search is the state of trying out the branches of unions.
//
// Trials nest, so on their own they would take exponential time. But only an object can be read in
// several ways that each go deeper, so it is enough to try each record or map once on each object.
// A later trial steps over the object and leaves a gap in the output; the outermost union then
// writes its chosen branch again, in full.
type search struct {
	trials   int  // how many are open
	loss     loss // the worst in the innermost trial
	gaps     int  // values stepped over so far
	entered  int  // objects met in trials so far
	attempts map[place]outcome
}

// loss ranks the ways in which a branch that accepts a value may still change it.
type loss uint8

const (
	exact loss = iota
	roundedToDouble
	roundedToFloat
)

type place struct {
	node     *node
	position int
}

type outcome struct {
	failed fault
	loss   loss
	end    int // the reader's position afterwards
}

// A checkpoint is where a trial starts.
type checkpoint struct{ position, out, spans int }

func (s *state) rewind(to checkpoint) {
	s.in.MoveTo(to.position)
	s.out, s.spans = s.out[:to.out], s.spans[:to.spans]
}

// choose writes a value that more than one of a union's options might take.
func (s *state) choose(u *union, first strictjson.Token, tagged option) fault {
	start := checkpoint{s.in.Position(), len(s.out), len(s.spans)}
	faults, attempts := len(s.faults), len(s.attempts)
	var ranks ranking
	gaps := s.gaps
	for _, candidate := range u.plain[first.Kind] {
		gaps = s.gaps
		ranks.add(candidate, s.try(candidate, first, start))
		if ranks.foundExact() || s.in.Problem() != "" {
			break
		}
	}
	if !ranks.found && tagged.tagged && s.in.Problem() == "" {
		gaps = s.gaps
		ranks.add(tagged, s.try(tagged, first, start))
	}

	switch {
	case s.in.Problem() != "" && ranks.furthest.failed != 0:
		return ranks.furthest.failed
	case !ranks.found && ranks.tied && ranks.furthest.end <= start.position+1:
		return s.fail(u.noFit) // no branch got past the first member, so none is the likely one
	case !ranks.found:
		s.in.MoveTo(ranks.furthest.end)
		return ranks.furthest.failed
	}
	if len(s.attempts) == attempts {
		s.faults = s.faults[:faults] // nothing refers to the losers' faults
	}
	s.loss = max(s.loss, ranks.fit.loss)
	if ranks.foundExact() && s.gaps == gaps { // it was the last trial, so its output is still there
		return 0
	}
	s.rewind(start)
	if s.trials > 0 {
		s.stepOver(ranks.fit)
		return 0
	}
	return ranks.best.write(s, first)
}

func (s *state) try(candidate option, first strictjson.Token, start checkpoint) outcome {
	s.rewind(start)
	outer := s.loss
	s.loss = exact
	s.trials++
	failed := candidate.write(s, first)
	s.trials--
	result := outcome{failed, s.loss, s.in.Position()}
	s.loss = outer
	return result
}

// triedOnce makes the writer of a record or map step over an object that a trial has tried it on.
func triedOnce(n *node, write writer) writer {
	const shortObjectTokens = 64
	return func(s *state, first strictjson.Token) fault {
		if s.trials == 0 {
			return write(s, first)
		}
		s.entered++
		here, outer, entered := place{n, s.in.Position()}, s.loss, s.entered
		result, known := s.attempts[here]
		if known {
			s.stepOver(result)
		} else {
			s.loss = exact
			result.failed = write(s, first)
			result.loss, result.end = s.loss, s.in.Position()
			// A short object with none inside is cheaper to try again than to remember.
			if s.entered > entered || result.end-here.position > shortObjectTokens {
				s.attempts[here] = result
			}
		}
		s.loss = max(outer, result.loss)
		return result.failed
	}
}

func (s *state) stepOver(tried outcome) {
	s.in.MoveTo(tried.end)
	s.gaps++
}

// A ranking keeps the best of a union's trials, and the failure that read the most of the value,
// which most likely belongs to the branch that was meant.
type ranking struct {
	found bool
	best  option
	fit   outcome

	furthest outcome
	tied     bool
}

func (r *ranking) add(candidate option, result outcome) {
	switch {
	case result.failed == 0:
		if !r.found || result.loss < r.fit.loss {
			r.found, r.best, r.fit = true, candidate, result
		}
	case result.end > r.furthest.end:
		r.furthest, r.tied = result, false
	case result.end == r.furthest.end:
		r.tied = true
	}
}

func (r *ranking) foundExact() bool { return r.found && r.fit.loss == exact }
