package simulation

import (
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// A commit point is a call that commits. The calls of these are:
var committers = []string{
	"(*freshet/internal/control.DB).Write",
	"(freshet/internal/warehouse.Engine).Write",
	"(freshet/internal/warehouse.Engine).Define",
}

// A function that is handed its work and has just one such call, like staging's Write, commits for its callers. Then
// their calls are the points in its place, and so on.

// points has their names by file and line. A name is that of the function around it, with a number from its second.
type points map[string]string

type function struct {
	name     string
	isHanded bool
	calls    []call
}

type call struct{ callee, place string }

func findPoints() (points, error) {
	functions, err := loadFunctions()
	if err != nil {
		return nil, err
	}
	commits := func(c call, relays map[string]bool) bool {
		return relays[c.callee] || slices.Contains(committers, c.callee)
	}
	for relays := map[string]bool{}; ; {
		found, next := points{}, map[string]bool{}
		for id, f := range functions {
			calls := slices.DeleteFunc(slices.Clone(f.calls), func(c call) bool { return !commits(c, relays) })
			if f.isHanded && len(calls) == 1 {
				next[id] = true
				continue
			}
			for i, c := range calls {
				found[c.place] = strings.TrimSuffix(fmt.Sprint(f.name, "#", i+1), "#1")
			}
		}
		if maps.Equal(relays, next) {
			return found, nil
		}
		relays = next
	}
}

var shorten = strings.NewReplacer("freshet/internal/", "", "source/", "", "(", "", ")", "", "*", "")

func loadFunctions() (map[string]function, error) {
	loaded, err := packages.Load(&packages.Config{
		Mode: packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo, BuildFlags: []string{"-tags=duckdb_arrow"},
	}, "freshet/internal/...")
	functions := map[string]function{}
	for _, p := range loaded {
		for _, failure := range p.Errors {
			err = errors.Join(err, failure)
		}
		for _, file := range p.Syntax {
			for _, declaration := range file.Decls {
				if declared, ok := declaration.(*ast.FuncDecl); ok {
					object := p.TypesInfo.Defs[declared.Name].(*types.Func)
					functions[object.FullName()] = describe(p, declared, object)
				}
			}
		}
	}
	return functions, err
}

func describe(p *packages.Package, declared *ast.FuncDecl, object *types.Func) function {
	f := function{name: shorten.Replace(object.FullName())}
	for parameter := range object.Signature().Params().Variables() {
		work, isFunction := parameter.Type().Underlying().(*types.Signature)
		f.isHanded = f.isHanded || isFunction && work.Results().String() == "(error)"
	}
	for node := range ast.Preorder(declared) {
		if called, ok := node.(*ast.CallExpr); ok {
			if callee, ok := typeutil.Callee(p.TypesInfo, called).(*types.Func); ok {
				at := p.Fset.Position(called.Lparen)
				f.calls = append(f.calls, call{callee.FullName(), fmt.Sprint(at.Filename, ":", at.Line)})
			}
		}
	}
	return f
}

// here gives the point that the calling goroutine is in, or "".
func (all points) here() string {
	callers := make([]uintptr, 64)
	for frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)]); ; {
		frame, more := frames.Next()
		if name := all[fmt.Sprint(frame.File, ":", frame.Line)]; name != "" || !more {
			return name
		}
	}
}
