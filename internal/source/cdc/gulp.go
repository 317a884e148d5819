package cdc

import (
	"bufio"
	"net"
	"sync/atomic"
	"time"
)

// gulper reads a socket in large, unhurried gulps. PostgreSQL sends each message by itself, and if each finds a reader
// waiting, the server spends more on waking that than on decoding.
type gulper struct {
	net.Conn
	buffer        *bufio.Reader
	drained       bool   // the last read took all that there was
	gulped        int    // bytes since the last pause
	beforeWaiting func() // nil until the stream has begun
	// waited is 0 unless it waits for the server, and then counts from 1. Whoever watches it does the counting.
	waited atomic.Int64
}

// Within one machine the server also pays for receiving each packet. Behind a window this small, its messages queue up
// and go as a few large ones. On a network it would cap the rate.
const localWindow = 32 << 10

func newGulper(conn net.Conn) *gulper {
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); ok && peer.IP.IsLoopback() {
		_ = conn.(*net.TCPConn).SetReadBuffer(localWindow) // it is only slower without
	}
	return &gulper{Conn: conn, buffer: bufio.NewReaderSize(conn, 1<<20)}
}

func (g *gulper) Read(p []byte) (int, error) {
	if g.buffer.Buffered() > 0 || g.beforeWaiting == nil {
		return g.buffer.Read(p)
	}
	if g.beforeWaiting(); g.drained {
		// The pause grows with the rate, so that a trickle is not delayed.
		time.Sleep(time.Duration(min(max(g.gulped>>14, 2), 20)) * time.Millisecond)
		g.gulped = 0
	}
	g.waited.Store(1)
	n, err := g.buffer.Read(p)
	g.waited.Store(0)
	read := n + g.buffer.Buffered()
	g.drained, g.gulped = read < localWindow/4, g.gulped+read
	return n, err
}

// tick counts one more while the gulper waits, and says how many it has waited for.
func (g *gulper) tick() int64 {
	if ticks := g.waited.Load(); ticks > 0 && g.waited.CompareAndSwap(ticks, ticks+1) {
		return ticks
	}
	return 0
}
