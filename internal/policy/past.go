package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"porta/internal/phrase"
)

// Past is what came before a call. With none, nothing was said and no tool was used.
type Past struct {
	// Said is the person's messages, digested with Key.
	Said phrase.Digests
	Key  []byte
	// Called names the tools that were used.
	Called []string
}

// Recall says which parts of the past are needed.
type Recall struct{ Said, Called bool }

// With returns what either needs.
func (r Recall) With(other Recall) Recall {
	return Recall{r.Said || other.Said, r.Called || other.Called}
}

// The macro said(x) stands for @said(@past, x), whose names no expression can spell.
const (
	saidFunction = "@said"
	pastVariable = "@past"
	calledList   = "called"
)

func pastOptions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable(calledList, cel.ListType(cel.StringType)),
		cel.Variable(pastVariable, cel.DynType),
		cel.Macros(cel.GlobalMacro("said", 1, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
			return f.NewCall(saidFunction, f.NewIdent(pastVariable), args[0]), nil
		})),
		cel.Function(saidFunction, cel.Overload(saidFunction, []*cel.Type{cel.DynType, cel.DynType}, cel.BoolType, cel.BinaryBinding(said))),
		cel.Function("links", cel.Overload("links", []*cel.Type{cel.DynType}, cel.ListType(cel.StringType), cel.UnaryBinding(links))),
	}
}

// maxSearches is about how many values one evaluation may look for in the person's messages.
const maxSearches = 1024

func saidCost() cel.ProgramOption {
	return cel.CostTrackerOptions(cost.OverloadTracker(saidFunction, func(args []ref.Val, _ ref.Val) *uint64 {
		searches := types.IntOne
		if values, isList := args[1].(traits.Lister); isList {
			searches = values.Size().(types.Int)
		}
		return new(uint64(searches * costLimit / maxSearches))
	}))
}

// pastValue carries a Past through CEL, which does not look into it.
type pastValue struct {
	types.Null
	past Past
}

func (c Caller) past() Past {
	if c.Past == nil {
		return Past{}
	}
	return *c.Past
}

// said holds for a list if it is not empty, and holds for each of its values.
func said(carrier, x ref.Val) ref.Val {
	past := carrier.(pastValue).past
	values, isList := x.(traits.Lister)
	if !isList {
		return types.Bool(past.said(x))
	}
	size := values.Size().(types.Int)
	holds := size > 0 && size <= maxSearches
	for each := values.Iterator(); holds && each.HasNext() == types.True; {
		holds = past.said(each.Next())
	}
	return types.Bool(holds)
}

func (p Past) said(value ref.Val) bool {
	var text string
	switch value := value.(type) {
	case types.String:
		text = string(value)
	case types.Int, types.Uint:
		text = fmt.Sprint(value.Value())
	case types.Double:
		text = strconv.FormatFloat(float64(value), 'f', -1, 64)
	}
	return p.Said.Hold(p.Key, text)
}

// links lists, sorted and once each, the links in every text and key within a value.
func links(value ref.Val) ref.Val {
	found := map[string]bool{}
	var search func(ref.Val)
	search = func(value ref.Val) {
		switch value := value.(type) {
		case types.String:
			for _, link := range phrase.Links(string(value)) {
				found[link] = true
			}
		case traits.Iterable:
			object, isObject := value.(traits.Mapper)
			for each := value.Iterator(); each.HasNext() == types.True; {
				next := each.Next()
				if search(next); isObject {
					search(object.Get(next))
				}
			}
		}
	}
	search(value)
	return types.NewStringList(types.DefaultTypeAdapter, slices.Sorted(maps.Keys(found)))
}
