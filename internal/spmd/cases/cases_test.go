package cases_test

import (
	"fmt"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/spmd/cases"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

func TestCollectivesMatchJAXInOneProcess(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		engines := []*oa.Engine{e}
		for len(engines) < 4 {
			engines = append(engines, enginetest.Open(t, e.Device().Spec()))
			t.Run(fmt.Sprint(len(engines)), func(t *testing.T) {
				err := cases.Check(len(engines), func(shape []int, axisNames []string) (*tenzr.Mesh, error) {
					return tenzr.NewMesh(engines, shape, axisNames)
				})
				if err != nil {
					t.Error(err)
				}
			})
		}
	})
}
