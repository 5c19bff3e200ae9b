// Package checkpoint reads the settings and weights of a model that transformers saved, and checks them against each
// other.
package checkpoint

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/pyjson"
	"github.com/scoria-ml/scoria/oa"
)

// No model comes near this size, and below it products of sizes cannot overflow.
const maxSize = 1 << 24

// Config is the text of a config.json.
type Config []byte

// Decode fills in the fields that the file has, and leaves the others at their defaults.
func (c Config) Decode(settings any) error { return pyjson.Decode("config.json", c, settings) }

// ModelType returns the architecture's name, if it is one of those supported.
func (c Config) ModelType(role string, supported ...string) (string, error) {
	var common struct {
		ModelType    string         `json:"model_type"`
		Quantization map[string]any `json:"quantization_config"`
	}
	if err := c.Decode(&common); err != nil {
		return "", err
	}
	switch {
	case common.ModelType == "":
		return "", errors.New("config.json has no model_type")
	case !slices.Contains(supported, common.ModelType):
		err := Unsupported("model_type", common.ModelType)
		return "", otherModelType{fmt.Errorf("%w: the %s are %s", err, role, strings.Join(supported, ", "))}
	case common.Quantization != nil && (common.ModelType != "gpt_oss" || common.Quantization["quant_method"] != "mxfp4"):
		return "", Unsupported("quantization_config", common.Quantization["quant_method"])
	}
	return common.ModelType, nil
}

// otherModelType tells a command that takes either kind of model to try the other.
type otherModelType struct{ error }

func (e otherModelType) Unwrap() error { return e.error }
func (otherModelType) OtherModelType() {}

// OtherKind marks the error for a model that is of another kind than was asked for.
func OtherKind(err error) error { return otherModelType{err} }

// Unsupported is the error for a setting of config.json that would change the answers, and is not implemented.
func Unsupported(setting string, value any) error {
	return fmt.Errorf("config.json: %s %#v is %w", setting, value, oa.ErrUnsupported)
}
