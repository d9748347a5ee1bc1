// A plain command, which uses Go's own parser.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
)

func main() {
	if len(os.Args) == 1 {
		outline("stdin", os.Stdin)
	}
	for _, path := range os.Args[1:] {
		outline(path, nil)
	}
}

// With a nil source, the parser opens the file itself.
func outline(path string, source any) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		var text string
		switch node := node.(type) {
		case *ast.FuncDecl:
			text = signature(node)
		case *ast.TypeSpec:
			text = "type " + node.Name.Name
		default:
			return true
		}
		fmt.Printf("%s:%d: %s\n", path, positions.Position(node.Pos()).Line, text)
		return false
	})
}

func signature(function *ast.FuncDecl) string {
	receiver := ""
	if function.Recv.NumFields() > 0 {
		receiver = "(" + types.ExprString(function.Recv.List[0].Type) + ") "
	}
	parameters := strings.TrimPrefix(types.ExprString(function.Type), "func")
	return "func " + receiver + function.Name.Name + parameters
}
