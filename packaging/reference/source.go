package reference

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
)

// source holds what reflection cannot tell.
type source struct {
	meanings map[string]string // By "package.Type.Field".
	choices  map[string][]any  // The string constants of each "package.Type".
}

func readSource(root string) (source, error) {
	s := source{map[string]string{}, map[string][]any{}}
	for _, pkg := range []string{"config", "policy", "meter", "audit"} {
		paths, _ := filepath.Glob(filepath.Join(root, "internal", pkg, "*.go")) // The pattern is well formed.
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return s, err
			}
			for node := range ast.Preorder(file) {
				switch spec := node.(type) {
				case *ast.TypeSpec:
					s.addMeanings(file.Name.Name, spec)
				case *ast.ValueSpec:
					s.addChoice(file.Name.Name, spec)
				}
			}
		}
	}
	return s, nil
}

func (s source) addMeanings(pkg string, spec *ast.TypeSpec) {
	if table, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range table.Fields.List {
			for _, name := range field.Names {
				s.meanings[pkg+"."+spec.Name.Name+"."+name.Name] = strings.TrimSpace(field.Comment.Text())
			}
		}
	}
}

func (s source) addChoice(pkg string, spec *ast.ValueSpec) {
	if kind, ok := spec.Type.(*ast.Ident); ok && len(spec.Values) == 1 {
		if value, ok := spec.Values[0].(*ast.BasicLit); ok && value.Kind == token.STRING {
			s.choices[pkg+"."+kind.Name] = append(s.choices[pkg+"."+kind.Name], strings.Trim(value.Value, `"`))
		}
	}
}
