package conformance

import "testing"

func TestFilterOnlySelectsWithoutSourceKey(t *testing.T) {
	each(t, simple("", "", "filter: s = 'in'"), func(w *world) {
		w.push("src", "id=1 s=in; id=2 s=in; id=3 s=in; id=4 s=out; id=5 | id=1 s=out; delete id=2; delete id=3 s=out")
		w.wantRows("dst", "1 null in; 3 null in")
		w.wantCounts("t", counts{Records: 8, Applied: 4, Filtered: 4})
	})
}

func TestRowThatStopsMatchingLeaves(t *testing.T) {
	each(t, `
sources:
  src: {push: {}, key: [id], fields: {id: bigint, s: text}}
  other: {push: {}, key: [id], fields: {id: bigint, s: text}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst, filter: s = 'in'}
  other: {from: other, to: dst}
`, func(w *world) {
		w.push("other", "id=9 s=theirs")
		w.push("src", "id=1 s=in; id=2 s=in; id=3 s=in | id=1 s=out; delete id=2; id=3 s=out; id=3 s=in; id=4 s=in; id=4; id=9 s=out")
		w.wantRows("dst", "3 in; 9 theirs")
		w.wantLog("dst", "id", "new 9 | new 1; new 2; new 3 | reverse 1; reverse 2")
	})
}

const (
	regions = `
sources:
  src: {push: {}, key: [id], fields: {id: bigint, region: text, v: integer}}
stores:
  dst: {key: [id]}
transfers:
`
	eu = "  eu: {from: src, to: dst, filter: region = 'EU', checks: {positive: v > 0}}\n"
	us = "  us: {from: src, to: dst, filter: region = 'US', checks: {positive: v > 0}}\n"
)

func TestSiblingAddedLater(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]string{"us lags": eu, "eu lags": us, "neither lags": us + eu} {
		t.Run(name, func(t *testing.T) {
			each(t, regions+first, func(w *world) {
				w.push("src", `id=1 region=EU v=1; id=2 region=US v=1; id=3 region=EU v=1; id=3 region=US v=2; id=4 region=US v=1 |
					id=1 region=US v=2; id=2 region=EU v=2; delete id=4; id=4 region=EU v=2; id=5 region=EU v=1; id=5 region=AS v=2`)
				w.open(regions + eu + us)
				w.wantRows("dst", "1 US 2; 2 EU 2; 3 US 2; 4 EU 2")
				w.push("src", "id=1 region=EU v=3; id=2 region=AS v=3; delete id=3")
				w.wantRows("dst", "1 EU 3; 4 EU 2")
			})
		})
	}
}

func TestSiblingWhoseRecordIsStacked(t *testing.T) {
	each(t, regions+eu+us, func(w *world) {
		w.push("src", "id=1 region=EU v=-1; id=2 region=EU v=1 | id=1 region=US v=2; id=2 region=US v=-2")
		w.wantStack("eu", "")
		w.wantStack("us", "4 failed")
		w.edit("us", 4, "v", "2")
		w.retry("us")
		w.wantRows("dst", "1 US 2; 2 US 2")

		// A record that does not convert is on both stacks.
		w.push("src", "id=3 region=EU v=bad; id=4 region=EU v=1 | id=3 region=US v=2; id=4 region=US v=bad")
		w.edit("us", 8, "v", "2")
		w.retry("us")
		w.edit("eu", 8, "v", "2")
		w.retry("eu")
		w.edit("us", 5, "v", "1")
		w.retry("us")
		w.wantRows("dst", "1 US 2; 2 US 2; 3 US 2; 4 US 2")
		w.wantStack("eu", "")
		w.wantStack("us", "")
	})
}
