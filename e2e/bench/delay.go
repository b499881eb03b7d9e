package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"time"
)

// delayLine listens on loopback until ctx ends, and passes connections on to a server with that much more
// time for a round trip. As on a long wire, any number of bytes can be under way. Where a Kafka broker
// gives its own address, the client gets the line's.
func delayLine(ctx context.Context, server string, roundTrip time.Duration) (addr string, err error) {
	target, err := netip.ParseAddrPort(server)
	if err != nil {
		return "", err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	addr = listener.Addr().String()
	theirs, ours := kafkaAddress(target), kafkaAddress(netip.MustParseAddrPort(addr))
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := new(net.Dialer).DialContext(ctx, "tcp", server)
			if err != nil {
				near.Close()
				continue
			}
			go carry(near, far, roundTrip/2, bytes.Clone)
			// Addresses stand at the start of a reply, so no read divides one.
			go carry(far, near, roundTrip/2, func(read []byte) []byte { return bytes.ReplaceAll(read, theirs, ours) })
		}
	}()
	return addr, nil
}

func kafkaAddress(addr netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint32([]byte(addr.Addr().String()), uint32(addr.Port()))
}

// carry writes a copy of all that it reads, each part after the delay.
func carry(from, to net.Conn, delay time.Duration, copyOf func([]byte) []byte) {
	type packet struct {
		due     time.Time
		content []byte
	}
	underWay := make(chan packet, 4096)
	go func() {
		defer close(underWay)
		for buffer := make([]byte, 1<<20); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			underWay <- packet{time.Now().Add(delay), copyOf(buffer[:n])}
		}
	}()
	defer to.Close()
	for p := range underWay {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.content); err != nil {
			from.Close()
		}
	}
}
