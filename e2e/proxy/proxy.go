// Package proxy stands between Kafka clients and the brokers on loopback, and breaks chosen requests.
package proxy

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Mishap is what happens to a request.
type Mishap int

// The mishaps. All but Delayed close the client's connection.
const (
	Delayed     Mishap = iota // the request waits for Trap.Delay, with all behind it on its connection
	RequestLost               // the broker never sees it
	ReplyLost                 // the broker has answered, and the client never hears
	Late                      // the broker gets it after Trap.Delay, when the client has long tried again
)

// A Trap waits for the next request of one kind.
type Trap struct {
	Request kmsg.Key
	Door    string // optional: only a request that comes through this door
	Mishap  Mishap
	Delay   time.Duration

	sprung chan bool // whether the mishap took its whole course
}

// A Proxy has a door for each client that is to be told apart from the others.
type Proxy struct {
	brokers []string

	mu        sync.Mutex
	listeners []net.Listener
	clients   map[net.Conn]bool
	traps     []*Trap
	producers map[int64]string // the door through which each producer id was granted
}

// New returns a proxy with no doors. The brokers must have loopback addresses.
func New(brokers []string) *Proxy {
	return &Proxy{brokers: brokers, clients: map[net.Conn]bool{}, producers: map[int64]string{}}
}

// A door has one listener for each broker.
type door struct {
	name    string
	renames [][2][]byte
}

// Open adds a door, and returns its address for each broker. Clients that start from there stay
// behind it, because it puts its own addresses in place of the brokers' in every reply.
func (p *Proxy) Open(ctx context.Context, name string) (addrs []string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	d, first := &door{name: name}, len(p.listeners)
	for _, broker := range p.brokers {
		addr, err := netip.ParseAddrPort(broker)
		if err != nil {
			return nil, err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		p.listeners, addrs = append(p.listeners, listener), append(addrs, listener.Addr().String())
		d.renames = append(d.renames, [2][]byte{onWire(addr), onWire(netip.MustParseAddrPort(listener.Addr().String()))})
	}
	for i, listener := range p.listeners[first:] {
		go p.accept(context.WithoutCancel(ctx), listener, d, p.brokers[i])
	}
	return addrs, nil
}

// DoorOf names the door through which a producer got its id, or gives "".
func (p *Proxy) DoorOf(producer int64) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.producers[producer]
}

// onWire gives an address as every version of every reply has it: the host, then the port in four bytes.
func onWire(addr netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint32([]byte(addr.Addr().String()), uint32(addr.Port()))
}

// Close stops listening and cuts every connection.
func (p *Proxy) Close() (err error) {
	defer p.Cut()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, listener := range p.listeners {
		err = errors.Join(err, listener.Close())
	}
	return err
}

// Cut closes all connections, and returns how many there were.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client := range p.clients {
		client.Close()
	}
	return len(p.clients)
}

// Spring sets a trap, and returns once a request has met with its mishap.
func (p *Proxy) Spring(ctx context.Context, trap Trap) error {
	trap.sprung = make(chan bool, 1)
	defer p.take(func(set *Trap) bool { return set == &trap })
	for {
		p.set(&trap)
		select {
		case whole := <-trap.sprung:
			if whole {
				return nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (p *Proxy) set(trap *Trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, trap)
}

// take unsets and returns the first trap that is wanted, if any.
func (p *Proxy) take(wanted func(*Trap) bool) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.traps, wanted)
	if i < 0 {
		return nil
	}
	trap := p.traps[i]
	p.traps = slices.Delete(p.traps, i, i+1)
	return trap
}

func (p *Proxy) accept(ctx context.Context, listener net.Listener, d *door, broker string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.serve(ctx, client, d, broker)
	}
}

// serve passes on one request at a time, which is also how a broker takes them.
func (p *Proxy) serve(ctx context.Context, client net.Conn, d *door, addr string) {
	defer client.Close()
	broker, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return
	}
	defer broker.Close()
	p.track(client, true)
	defer p.track(client, false)
	for {
		request, err := readFrame(client)
		if err != nil {
			return
		}
		awaited := func(t *Trap) bool { return t.Request == request.key() && (t.Door == "" || t.Door == d.name) }
		if trap := p.take(awaited); trap != nil {
			if trap.sprung <- trap.befall(request, client, broker); trap.Mishap != Delayed {
				return
			}
		}
		reply, err := exchange(broker, request)
		if err != nil {
			return
		}
		if request.key() == kmsg.InitProducerID {
			p.noteProducer(d, request, reply)
		}
		for _, rename := range d.renames {
			if bytes.Contains(reply, rename[0]) { // spares most fetches a copy
				reply = bytes.ReplaceAll(reply, rename[0], rename[1])
			}
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func (p *Proxy) noteProducer(d *door, request, reply frame) {
	granted := kmsg.InitProducerIDResponse{Version: request.version()}
	header := 8 // the length and the correlation id
	if granted.IsFlexible() {
		header++ // an empty list of tags
	}
	if granted.ReadFrom(reply[header:]) == nil && granted.ErrorCode == 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.producers[granted.ProducerID] = d.name
	}
}

func (p *Proxy) track(client net.Conn, open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients[client] = true; !open {
		delete(p.clients, client)
	}
}

// befall reports false if the broker was to answer and did not.
func (t *Trap) befall(request frame, client, broker net.Conn) bool {
	if t.Mishap == Late {
		client.Close()
	}
	time.Sleep(t.Delay)
	if t.Mishap == Delayed || t.Mishap == RequestLost {
		return true
	}
	_, err := exchange(broker, request)
	return err == nil
}

// A frame is a request or a reply, with its length in front.
type frame []byte

func (f frame) key() kmsg.Key { return kmsg.Key(binary.BigEndian.Uint16(f[4:])) }

func (f frame) version() int16 { return int16(binary.BigEndian.Uint16(f[6:])) }

func readFrame(conn net.Conn) (frame, error) {
	var length [4]byte
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return nil, err
	}
	whole := append(length[:], make([]byte, binary.BigEndian.Uint32(length[:]))...)
	_, err := io.ReadFull(conn, whole[len(length):])
	return whole, err
}

func exchange(broker net.Conn, request frame) (frame, error) {
	if _, err := broker.Write(request); err != nil {
		return nil, err
	}
	return readFrame(broker)
}
