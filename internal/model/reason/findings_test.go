package reason

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheListMatchesTheDocs(t *testing.T) {
	text, err := os.ReadFile("../../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	// The ids are in the first column of the tables whose heading is "Id".
	var documented []string
	for _, table := range regexp.MustCompile(`(?m)^\| Id \|.*\n(?:\|.*\n)*`).FindAllString(string(text), -1) {
		for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|").FindAllStringSubmatch(table, -1) {
			documented = append(documented, row[1])
		}
	}
	slices.Sort(documented)
	if diff := cmp.Diff(slices.Compact(documented), FindingNames()); diff != "" {
		t.Errorf("findings.go must list the ids of docs/findings.md, in order (-docs +findings.go):\n%s", diff)
	}
}

func TestTheListMatchesTheCode(t *testing.T) {
	var made []string
	inspectSource(t, "../../../report", func(node ast.Node) {
		made = append(made, findingID(node))
		made = append(made, returnedIDs(node)...)
	})
	for _, id := range made {
		if id != "" && !slices.Contains(ids, id) {
			t.Errorf("the code makes the finding %q, which findings.go does not list", id)
		}
	}
	// This also shows that the test still recognises every way in which the code names a finding.
	for _, id := range ids {
		if !slices.Contains(made, id) {
			t.Errorf("findings.go lists %q, but the code makes no such finding in a way that findingID knows", id)
		}
	}
}

// inspectSource visits the syntax of the product's Go files.
func inspectSource(t *testing.T, dir string, visit func(ast.Node)) {
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		isProduct := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
		if err != nil || !isProduct {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// findingID returns the id in a call of diagnosis.add, in a field named id, or in a
// constant of a type that holds ids. For any other node, it returns "".
func findingID(node ast.Node) string {
	switch node := node.(type) {
	case *ast.CallExpr:
		method, isMethod := node.Fun.(*ast.SelectorExpr)
		if isMethod && method.Sel.Name == "add" && len(node.Args) == 5 {
			return stringOf(node.Args[1])
		}
	case *ast.AssignStmt:
		if field, isField := node.Lhs[0].(*ast.SelectorExpr); isField && field.Sel.Name == "id" {
			return stringOf(node.Rhs[0])
		}
	case *ast.KeyValueExpr:
		if key, isName := node.Key.(*ast.Ident); isName && strings.EqualFold(key.Name, "id") {
			return stringOf(node.Value)
		}
	case *ast.ValueSpec:
		typeName, isNamed := node.Type.(*ast.Ident)
		if isNamed && slices.Contains(typesOfIDs, typeName.Name) && len(node.Values) == 1 {
			return stringOf(node.Values[0])
		}
	}
	return ""
}

// returnedIDs returns the ids that a function returns, if its first result is named id.
func returnedIDs(node ast.Node) []string {
	function, isFunction := node.(*ast.FuncDecl)
	if !isFunction || function.Type.Results.NumFields() == 0 {
		return nil
	}
	names := function.Type.Results.List[0].Names
	if len(names) == 0 || names[0].Name != "id" {
		return nil
	}
	var returned []string
	for inner := range ast.Preorder(function) {
		if statement, isReturn := inner.(*ast.ReturnStmt); isReturn && len(statement.Results) > 0 {
			returned = append(returned, stringOf(statement.Results[0]))
		}
	}
	return returned
}

// typesOfIDs are the types whose constants become findings' ids.
var typesOfIDs = []string{"ProblemKind"}

// stringOf returns the value of a string literal, or "".
func stringOf(node ast.Node) string {
	literal, isLiteral := node.(*ast.BasicLit)
	if !isLiteral || literal.Kind != token.STRING {
		return ""
	}
	value, _ := strconv.Unquote(literal.Value)
	return value
}
