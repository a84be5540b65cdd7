package policy

import (
	"fmt"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
)

// Describe tells briefly the value of a dotted name, as in `args.to = "…"`.
func (in *Input) Describe(path string) string {
	switch value, found := in.Lookup(path); value := value.(type) {
	case string:
		if start, whole := Brief(value); !whole {
			return path + " = " + strconv.Quote(start) + "…"
		}
		return path + " = " + strconv.Quote(value)
	case map[string]any:
		return fmt.Sprintf("%s = an object of %d", path, len(value))
	case []any:
		return fmt.Sprintf("%s = a list of %d", path, len(value))
	default:
		if !found {
			return path + " = missing"
		}
		return fmt.Sprint(path, " = ", value)
	}
}

// BriefBytes is how much is told of a text that a rule saw.
const BriefBytes = 48

// Brief returns the whole characters in the first BriefBytes of text.
func Brief(text string) (start string, whole bool) {
	if len(text) <= BriefBytes {
		return text, true
	}
	return strings.ToValidUTF8(text[:BriefBytes], ""), false
}

// Lookup returns the value of a dotted name, such as "caller.account" or "router.address".
func (in *Input) Lookup(path string) (value any, found bool) {
	if value, found = (variables{in}).ResolveName(path); found {
		return value, true
	}
	parent, key, nested := cutLast(path)
	if !nested {
		return nil, false
	}
	value, _ = in.Lookup(parent)
	object, _ := value.(map[string]any)
	value, found = object[key]
	return value, found
}

func cutLast(path string) (parent, key string, nested bool) {
	i := strings.LastIndexByte(path, '.')
	return path[:max(i, 0)], path[i+1:], i >= 0
}

// variables presents an Input to CEL.
type variables struct{ *Input }

func (variables) Parent() cel.Activation { return nil }

func (v variables) ResolveName(name string) (any, bool) {
	switch name {
	case "args":
		return v.Args, true
	case "caller.account":
		return v.Caller.Account, true
	case "caller.profile":
		return v.Caller.Profile, true
	case "caller.actor":
		return v.Caller.Actor, true
	case calledList:
		return v.Caller.past().Called, true
	case pastVariable:
		return pastValue{past: v.Caller.past()}, true
	}
	fact, found := v.Facts[name]
	return fact, found
}
