package strictjson_test

import (
	"strconv"
	"testing"

	"porta/internal/strictjson"
)

func TestKeysFindATwinWhereverItStands(t *testing.T) {
	const many = 20
	var keys strictjson.Keys
	for i := range many {
		if fold, err := keys.Add("Ks" + strconv.Itoa(i)); err != nil || fold != "ks"+strconv.Itoa(i) {
			t.Fatalf("key %d: %q, %v", i, fold, err)
		}
	}
	for i := range many {
		if _, err := keys.Add("\u212aſ" + strconv.Itoa(i)); err == nil {
			t.Errorf("the twin of key %d was taken", i)
		}
	}
	if _, err := keys.Add(""); err != nil || keys.Len() != many+1 {
		t.Errorf("%d keys, %v", keys.Len(), err)
	}
}
