package recycled

import (
	"reflect"
	"testing"
)

func TestFrameworkPathMatchByWholeElements(t *testing.T) {
	for path, expected := range map[string]bool{
		"github.com/go-chi/chi/v5": true, "github.com/gofiber/fiber/v9/middleware/unknown": true,
		"github.com/beego/beego/v2/server/web/context": true, "github.com/cloudwego/kitex/pkg/rpcinfo/remoteinfo": true,
		"github.com/beego/beego/v2/client/orm": false, "github.com/go-chime/chi": false, "example.com/chi": false, "": false,
	} {
		if actual := isFrameworkPath(path); actual != expected {
			t.Errorf("%q: got %t", path, actual)
		}
	}
}

func TestAliasesBuffersWithoutFramework(t *testing.T) {
	if AliasesBuffers() {
		t.Error("this test binary links neither fasthttp nor Hertz")
	}
}

// changedLayout represents a later version of any framework. It has their names for its
// fields and methods, with other types.
type changedLayout struct{ Request, Keys, params, engine, values, userValues, fasthttp string }

func (*changedLayout) Copy(isDeep bool) bool { return isDeep }
func (*changedLayout) Init()                 {}

func TestCopyWithUnexpectedLayout(t *testing.T) {
	for _, object := range []any{new(struct{ Other int }), &changedLayout{"", "", "", "", "", "", ""}} {
		v := reflect.ValueOf(object)
		for name, adapter := range adapters {
			if adapter.Entries != nil {
				if entries, ok := adapter.Entries(v); ok {
					t.Errorf("%s: got the entries %v from a %T", name, entries, object)
				}
			}
			if adapter.CanRead(v) || adapter.Clone != nil && adapter.Clone(v).Equal(v) {
				t.Errorf("%s: a %T is considered safe", name, object)
			}
		}
	}
}
