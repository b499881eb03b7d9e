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
	Mishap  Mishap
	Delay   time.Duration

	sprung chan bool // whether the mishap took its whole course
}

// Proxy has one listener for each broker. Clients that start from Addrs stay behind it, because it
// puts its own addresses in place of the brokers' in every reply.
type Proxy struct {
	Addrs []string

	listeners []net.Listener
	renames   [][2][]byte

	mu      sync.Mutex
	clients map[net.Conn]bool
	trap    *Trap
}

// Start listens in front of brokers, which must be loopback addresses.
func Start(ctx context.Context, brokers []string) (*Proxy, error) {
	p := &Proxy{clients: map[net.Conn]bool{}}
	for _, broker := range brokers {
		addr, err := netip.ParseAddrPort(broker)
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, errors.Join(err, p.Close())
		}
		p.listeners, p.Addrs = append(p.listeners, listener), append(p.Addrs, listener.Addr().String())
		p.renames = append(p.renames, [2][]byte{onWire(addr), onWire(netip.MustParseAddrPort(listener.Addr().String()))})
	}
	for i, listener := range p.listeners {
		go p.accept(ctx, listener, brokers[i])
	}
	return p, nil
}

// onWire gives an address as every version of every reply has it: the host, then the port in four bytes.
func onWire(addr netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint32([]byte(addr.Addr().String()), uint32(addr.Port()))
}

// Close stops listening and cuts every connection.
func (p *Proxy) Close() (err error) {
	for _, listener := range p.listeners {
		err = errors.Join(err, listener.Close())
	}
	p.Cut()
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

// Spring sets a trap, and returns once a request has met with its mishap. Only one may be set at a time.
func (p *Proxy) Spring(ctx context.Context, trap Trap) error {
	trap.sprung = make(chan bool, 1)
	defer p.set(nil)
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
	p.trap = trap
}

// take returns the trap for a request, if one is set, and unsets it.
func (p *Proxy) take(request frame) (trap *Trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trap != nil && p.trap.Request == request.key() {
		trap, p.trap = p.trap, nil
	}
	return trap
}

func (p *Proxy) accept(ctx context.Context, listener net.Listener, broker string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go p.serve(ctx, client, broker)
	}
}

// serve passes on one request at a time, which is also how a broker takes them.
func (p *Proxy) serve(ctx context.Context, client net.Conn, addr string) {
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
		if trap := p.take(request); trap != nil {
			if trap.sprung <- trap.befall(request, client, broker); trap.Mishap != Delayed {
				return
			}
		}
		reply, err := exchange(broker, request)
		if err != nil {
			return
		}
		for _, rename := range p.renames {
			reply = bytes.ReplaceAll(reply, rename[0], rename[1])
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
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
