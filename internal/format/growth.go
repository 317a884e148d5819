package format

// A pushed body is held to the server's memory for bodies by its own size. What it decodes to is known only afterwards,
// and a few kilobytes can stand for as much as the limits allow. So the process decodes few packed bodies at a time, and
// lets one body at a time grow out of proportion.
var (
	tableTurns = make(chan struct{}, 4)
	growthTurn = make(chan struct{}, 1)
)

// growth watches one body while it is decoded.
type growth struct {
	body    int
	hasTurn bool
}

// reach waits until the records may take so many bytes.
func (g *growth) reach(size int64) {
	const forAnyBody = 2 * partBytes
	if !g.hasTurn && size > mostGrowth*int64(g.body)+forAnyBody {
		growthTurn <- struct{}{}
		g.hasTurn = true
	}
}

func (g *growth) end() {
	if g.hasTurn {
		g.hasTurn = false
		<-growthTurn
	}
}
