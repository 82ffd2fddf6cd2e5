package stacks

import "testing"

// Matches compiles a pattern only when a job needs it, which is too late to find a typo.
func TestTheDataAgreesWithItself(t *testing.T) {
	known := Known()
	for _, s := range known.Settings {
		if known.Stack(StackID(s.Of)).ID == "" && known.Layer(LayerID(s.Of)).ID == "" {
			t.Errorf("%s belongs to the unknown %q", s.Name, s.Of)
		}
		if s.Disables.Matches(s.Use) || s.AsksTCP.Matches(s.Use) || s.AsksRDMA.Matches("tcp") {
			t.Errorf("%s: its fix is itself a cause", s.Name)
		}
	}
	for _, rule := range known.Strict {
		if known.Setting(rule.Name).Name == "" || rule.Already.Matches("tcp") || rule.Value != "" && !rule.Already.Matches(rule.Value) {
			t.Errorf("the strict %s is not recorded, or not strict", rule.Name)
		}
	}
}
