package apicheck

import (
	"fmt"
	"go/types"
	"reflect"
	"strings"
)

// This file finds the changes that could stop an outside program from compiling.
// apidiff cannot: it knows another package's type only by its name, so it misses
// a field that an internal type has lost, and refuses a harmless new name.

const modulePrefix = "ibwrap/"

// comparison walks a released API and the current one side by side.
type comparison struct {
	current map[string]*types.Package
	// successors holds the type that has taken the place of each of the module's released types.
	successors map[*types.TypeName]*types.Named
	breaches   []string
}

// breaches returns what the released packages offered, and the current ones do not.
func breaches(released, current []*types.Package) []string {
	c := &comparison{current: map[string]*types.Package{}, successors: map[*types.TypeName]*types.Named{}}
	for _, pkg := range current {
		c.current[pkg.Path()] = pkg
	}
	for _, pkg := range released {
		for _, name := range pkg.Scope().Names() {
			if old := pkg.Scope().Lookup(name); old.Exported() {
				c.compareObjects(pkg.Path()+"."+name, old, c.namesake(old))
			}
		}
	}
	return c.breaches
}

func (c *comparison) breach(where, format string, args ...any) {
	c.breaches = append(c.breaches, where+": "+fmt.Sprintf(format, args...))
}

// namesake returns what a released name means now. It is nil for a name that no outside program can write.
func (c *comparison) namesake(old types.Object) types.Object {
	pkg := c.current[old.Pkg().Path()]
	if pkg == nil || !old.Exported() {
		return nil
	}
	return pkg.Scope().Lookup(old.Name())
}

// compareObjects takes two names of a package, two fields or two methods. now may be nil.
func (c *comparison) compareObjects(where string, old, now types.Object) {
	if reflect.TypeOf(old) != reflect.TypeOf(now) {
		c.breach(where, "removed")
		return
	}
	if !c.same(old.Type(), now.Type()) {
		c.breach(where, "changed from %s to %s", old.Type(), now.Type())
	}
	if constant, isConstant := old.(*types.Const); isConstant {
		if was, is := constant.Val().ExactString(), now.(*types.Const).Val().ExactString(); was != is {
			c.breach(where, "changed its value from %s to %s", was, is)
		}
	}
}

// same reports whether a current type can stand where a released one stood.
func (c *comparison) same(old, now types.Type) bool {
	old, now = types.Unalias(old), types.Unalias(now)
	if reflect.TypeOf(old) != reflect.TypeOf(now) {
		return false
	}
	switch old := old.(type) {
	case *types.Named:
		return c.sameNamed(old, now.(*types.Named))
	case *types.TypeParam:
		return old.Index() == now.(*types.TypeParam).Index()
	case *types.Pointer:
		return c.same(old.Elem(), now.(*types.Pointer).Elem())
	case *types.Slice:
		return c.same(old.Elem(), now.(*types.Slice).Elem())
	case *types.Array:
		now := now.(*types.Array)
		return old.Len() == now.Len() && c.same(old.Elem(), now.Elem())
	case *types.Chan:
		now := now.(*types.Chan)
		return old.Dir() == now.Dir() && c.same(old.Elem(), now.Elem())
	case *types.Map:
		now := now.(*types.Map)
		return c.same(old.Key(), now.Key()) && c.same(old.Elem(), now.Elem())
	case *types.Signature:
		now := now.(*types.Signature)
		return old.Variadic() == now.Variadic() && c.sameConstraints(old.TypeParams(), now.TypeParams()) &&
			c.same(old.Params(), now.Params()) && c.same(old.Results(), now.Results())
	case *types.Tuple:
		now := now.(*types.Tuple)
		return old.Len() == now.Len() && every(old.Len(), func(i int) bool { return c.same(old.At(i).Type(), now.At(i).Type()) })
	case *types.Struct:
		now := now.(*types.Struct)
		return old.NumFields() == now.NumFields() && every(old.NumFields(), func(i int) bool { return c.sameMember(old.Field(i), now.Field(i)) })
	case *types.Interface:
		now := now.(*types.Interface)
		if !old.IsMethodSet() || !now.IsMethodSet() {
			return old.String() == now.String()
		}
		return old.NumMethods() == now.NumMethods() && every(old.NumMethods(), func(i int) bool { return c.sameMember(old.Method(i), now.Method(i)) })
	}
	return types.Identical(old, now)
}

func every(count int, holds func(i int) bool) bool {
	for i := range count {
		if !holds(i) {
			return false
		}
	}
	return true
}

func (c *comparison) sameMember(old, now types.Object) bool {
	return old.Name() == now.Name() && c.same(old.Type(), now.Type())
}

func (c *comparison) sameConstraints(old, now *types.TypeParamList) bool {
	return old.Len() == now.Len() && every(old.Len(), func(i int) bool { return c.same(old.At(i).Constraint(), now.At(i).Constraint()) })
}

// sameNamed lets a type that no outside program can name have any new name and
// place, as long as it is one type wherever it appears, and keeps its shape.
func (c *comparison) sameNamed(old, now *types.Named) bool {
	oldArgs, nowArgs := old.TypeArgs(), now.TypeArgs()
	if oldArgs.Len() != nowArgs.Len() || !every(oldArgs.Len(), func(i int) bool { return c.same(oldArgs.At(i), nowArgs.At(i)) }) {
		return false
	}
	old, now = old.Origin(), now.Origin()
	if pkg := old.Obj().Pkg(); pkg == nil || !strings.HasPrefix(pkg.Path(), modulePrefix) {
		return old.String() == now.String()
	}
	if successor, met := c.successors[old.Obj()]; met {
		return successor == now
	}
	if public := c.namesake(old.Obj()); public != nil && types.Unalias(public.Type()) != now {
		return false
	}
	c.successors[old.Obj()] = now
	c.compareShapes(old.Obj().Pkg().Path()+"."+old.Obj().Name(), old, now)
	return true
}

// compareShapes allows new fields and methods, and any change to unexported ones.
func (c *comparison) compareShapes(where string, old, now *types.Named) {
	if types.Comparable(old) && !types.Comparable(now) {
		c.breach(where, "is no longer comparable")
	}
	if !c.sameConstraints(old.TypeParams(), now.TypeParams()) {
		c.breach(where, "changed its type parameters")
	}
	oldStruct, wasStruct := old.Underlying().(*types.Struct)
	nowStruct, isStruct := now.Underlying().(*types.Struct)
	if wasStruct && isStruct {
		c.compareFields(where, oldStruct, nowStruct)
	} else if !c.same(old.Underlying(), now.Underlying()) {
		c.breach(where, "changed from %s to %s", old.Underlying(), now.Underlying())
	}
	c.compareMethods(where, old, now)
	c.compareMethods("*"+where, types.NewPointer(old), types.NewPointer(now))
}

func (c *comparison) compareFields(where string, old, now *types.Struct) {
	for _, name := range fieldNames(old, map[*types.Struct]bool{}) {
		oldField, oldPath, _ := types.LookupFieldOrMethod(old, false, nil, name)
		nowField, nowPath, _ := types.LookupFieldOrMethod(now, false, nil, name)
		if oldField == nil {
			continue
		}
		c.compareObjects(where+"."+name, oldField, nowField)
		if len(oldPath) == 1 && len(nowPath) > 1 {
			c.breach(where+"."+name, "can no longer be set in a literal")
		}
	}
}

// fieldNames lists a struct's exported fields, and those of the structs that it embeds.
func fieldNames(s *types.Struct, seen map[*types.Struct]bool) (names []string) {
	seen[s] = true
	for field := range s.Fields() {
		if field.Exported() {
			names = append(names, field.Name())
		}
		inner := field.Type().Underlying()
		if pointer, isPointer := inner.(*types.Pointer); isPointer {
			inner = pointer.Elem().Underlying()
		}
		if embedded, isStruct := inner.(*types.Struct); isStruct && field.Embedded() && !seen[embedded] {
			names = append(names, fieldNames(embedded, seen)...)
		}
	}
	return names
}

func (c *comparison) compareMethods(where string, old, now types.Type) {
	for method := range types.NewMethodSet(old).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		var successor types.Object
		if found := types.NewMethodSet(now).Lookup(nil, method.Obj().Name()); found != nil {
			successor = found.Obj()
		}
		c.compareObjects(where+"."+method.Obj().Name(), method.Obj(), successor)
	}
}
