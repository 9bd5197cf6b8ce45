package sdk_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A line may be added to api.txt. Removing or changing one breaks somebody's program.
func TestTheExportedNamesArePinned(t *testing.T) {
	text, err := os.ReadFile("api.txt")
	if err != nil {
		t.Fatal(err)
	}
	pinned, found := strings.Split(strings.TrimSpace(string(text)), "\n"), exported(t)
	for _, line := range pinned {
		if !slices.Contains(found, line) {
			t.Errorf("broken: %s", line)
		}
	}
	for _, line := range found {
		if !slices.Contains(pinned, line) {
			t.Errorf("not in api.txt: %s", line)
		}
	}
}

func exported(t *testing.T) (lines []string) {
	paths, _ := filepath.Glob("*/*.go")
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			described := describe(node)
			for _, line := range described {
				lines = append(lines, file.Name.Name+"."+line)
			}
			_, isBody := node.(*ast.BlockStmt)
			return described == nil && !isBody
		})
	}
	return lines
}

func describe(node ast.Node) (lines []string) {
	switch node := node.(type) {
	case *ast.FuncDecl:
		owner := ""
		if node.Recv != nil {
			owner = strings.TrimPrefix(spell(node.Recv.List[0].Type), "*") + "."
		}
		if owner == "" || ast.IsExported(owner) {
			lines = append(lines, owner+node.Name.Name+" "+spell(node.Type))
		}
	case *ast.ValueSpec:
		for _, name := range node.Names {
			lines = append(lines, name.Name)
		}
	case *ast.TypeSpec:
		record, isRecord := node.Type.(*ast.StructType)
		if !isRecord {
			return []string{node.Name.Name + " " + spell(node.Type)}
		}
		lines = append(lines, node.Name.Name+" struct")
		for _, field := range record.Fields.List {
			if field.Names == nil {
				lines = append(lines, node.Name.Name+" embeds "+spell(field.Type))
			}
			for _, name := range field.Names {
				lines = append(lines, fmt.Sprint(node.Name, ".", name, " ", spell(field.Type)))
			}
		}
	}
	return lines
}

// spell leaves out the names of parameters and results, which no caller depends on.
func spell(expression ast.Expr) string {
	ast.Inspect(expression, func(node ast.Node) bool {
		if function, ok := node.(*ast.FuncType); ok {
			function.Params, function.Results = unnamed(function.Params), unnamed(function.Results)
		}
		return true
	})
	return types.ExprString(expression)
}

func unnamed(fields *ast.FieldList) *ast.FieldList {
	if fields == nil {
		return nil
	}
	var bare ast.FieldList
	for _, field := range fields.List {
		for range max(len(field.Names), 1) {
			bare.List = append(bare.List, &ast.Field{Type: field.Type})
		}
	}
	return &bare
}
