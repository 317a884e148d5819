package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"freshet/internal/app"
)

func TestFilterOnlySelectsWithoutSourceKey(t *testing.T) {
	each(t, simple("", "", "filter: s = 'in'"), func(w *world) {
		w.push("src", "id=1 s=in; id=2 s=in; id=3 s=in; id=4 s=out; id=5 | id=1 s=out; delete id=2; delete id=3 s=out")
		w.wantRows("dst", "1 null in; 3 null in")
		w.wantCounts("t", counts{Records: 8, Applied: 4, Filtered: 4})
	})
}

const twoSources = `
sources:
  src: {push: {}, key: [id], fields: {id: bigint, s: text, v: integer}}
  other: {push: {}, key: [id], fields: {id: bigint, s: text, v: integer}}
stores:
  dst: {key: [id]}
transfers:
  t: {from: src, to: dst, filter: s = 'in'}
  other: {from: other, to: dst}
`

func TestRowThatStopsMatchingLeaves(t *testing.T) {
	each(t, twoSources, func(w *world) {
		w.push("other", "id=9 s=theirs")
		w.push("src", "id=1 s=in; id=2 s=in; id=3 s=in | id=1 s=out; delete id=2; id=3 s=out; id=3 s=in; id=4 s=in; id=4; id=9 s=out")
		w.wantRows("dst", "3 in null; 9 theirs null")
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

func TestBeforeImageOfAnotherRegionSettlesNothing(t *testing.T) {
	each(t, regions+eu+us, func(w *world) {
		w.push("src", "id=1 region=US v=1 | id=1 region=US v=-2 | before id=1 region=EU v=1")
		w.wantStack("us", "2 failed; 3 held")
		w.edit("us", 2, "v", "2")
		w.retry("us")
		w.wantRows("dst", "1 US 2")
	})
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

func TestOlderRecordDoesNotTakeARowOut(t *testing.T) {
	each(t, simple("key: [id]", "version: v", "filter: s = 'in'"), func(w *world) {
		w.push("src", "id=1 v=5 s=in; id=2 v=5 s=in | id=1 v=4 s=out; id=2 v=6 s=out")
		w.wantRows("dst", "1 5 in")
	})
}

func TestOlderRecordDoesNotHideThatARowLeaves(t *testing.T) {
	each(t, strings.Replace(twoSources, "dst: {key: [id]", "dst: {key: [id], version: v", 1), func(w *world) {
		w.push("other", "id=2 v=5 s=theirs")
		w.push("src", "id=1 v=5 s=in | id=1 v=4 s=out; id=1 v=6 s=out; id=2 v=4 s=in; id=2 v=6 s=out")
		w.wantRows("dst", "2 theirs 5")
	})
}

func TestSiblingsCannotShareAStoreWithVersion(t *testing.T) {
	dir, project := t.TempDir(), strings.Replace(regions, "dst: {key: [id]", "dst: {key: [id], version: v", 1)+eu+us
	w := &world{T: t}
	w.must(os.WriteFile(filepath.Join(dir, "freshet.yaml"), []byte(project), 0o600))
	_, err := app.Open(t.Context(), dir)
	w.contains("the refusal", fmt.Sprint(err), "into a store with version, and filter from there")
}
