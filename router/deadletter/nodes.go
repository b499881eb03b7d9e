package deadletter

// A node is an Entry in a compact form with no pointers, so that a million cost the collector nothing.
type node struct {
	offset, timeMs int64
	placeOffset    int64
	hold           Hold
	previous, next link // within its chain
	source         int32
	partition      int16
	holds, held    bool
}

func (n *node) place() Place { return Place{int32(n.partition), n.placeOffset} }

// A link names a node. Zero is none.
type link int32

const blockNodes = 4096

// nodes grows in blocks, so that it is never copied.
type nodes struct {
	blocks []*[blockNodes]node
	last   link
	free   link
}

func (s *nodes) at(l link) *node { return &s.blocks[l/blockNodes][l%blockNodes] }

func (s *nodes) add(n node) link {
	l := s.free
	if l != 0 {
		s.free = s.at(l).next
	} else {
		s.last++
		if l = s.last; int(l/blockNodes) == len(s.blocks) {
			s.blocks = append(s.blocks, new([blockNodes]node))
		}
	}
	*s.at(l) = n
	return l
}

func (s *nodes) remove(l link) { s.at(l).next, s.free = s.free, l }
