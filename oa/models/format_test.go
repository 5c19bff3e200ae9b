package models_test

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

type rock struct {
	Code string `json:"c" pattern:"^[a-c]é?$"`
	Mohs []int8 `json:"m" minimum:"1" maximum:"10" minItems:"1" maxItems:"2"`
}

func (r rock) valid() bool {
	return regexp.MustCompile("^[a-c]é?$").MatchString(r.Code) && len(r.Mohs) >= 1 && len(r.Mohs) <= 2 && r.Mohs[0] >= 1 && r.Mohs[0] <= 10
}

func TestAFormatHoldsHoweverTokensAreDrawn(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		m := loadDecoder(t, e, "testdata/llama")
		noSpace := &models.LogitBias{256: 100, 0: 100} // the end and "!"
		for _, space := range []string{" ", "\n"} {
			(*noSpace)[m.Tokenizer().Encode(space)[0]] = -100
		}
		for _, options := range []models.GenerateOptions{{LogitBias: noSpace}, {Temperature: 50, Seed: 1}, {Temperature: 1, TopK: 2, TopP: 0.5, LogitBias: noSpace}} {
			var r rock
			if err := m.GenerateInto(t.Context(), "ab", options, &r); err != nil || !r.valid() {
				t.Errorf("%+v gave %+v, %v", options, r, err)
			}
		}
	})
}

func TestFormatsThatEndOrAreRefused(t *testing.T) {
	m := loadDecoder(t, enginetest.Open(t, "cpu"), "testdata/llama")
	closing := &models.LogitBias{m.Tokenizer().Encode("{")[0]: 100, m.Tokenizer().Encode("}")[0]: 100}
	if c := generate(t, m, "ab", models.GenerateOptions{Format: models.JSONObject(), LogitBias: closing}); c.text != "{}" || c.stop != models.StopEnd {
		t.Errorf("got %+v", c)
	}

	var own any
	format := enginetest.Must(models.JSONSchema([]byte(`{"const":"é"}`)))
	if err := m.GenerateInto(t.Context(), "ab", models.GenerateOptions{Format: format}, &own); err != nil || own != "é" {
		t.Errorf("the options' format gave %v, %v", own, err)
	}

	r := rock{Code: "kept"}
	if err := m.GenerateInto(t.Context(), "ab", models.GenerateOptions{MaxTokens: 3}, &r); !errors.Is(err, models.ErrIncomplete) || r.Code != "kept" {
		t.Errorf("an answer that is cut gave %+v, %v", r, err)
	}

	for cause, err := range map[string]error{
		"pointer":    m.GenerateInto(t.Context(), "ab", models.GenerateOptions{}, r),
		"IgnoreEnd":  generateError(t.Context(), m, "ab", models.GenerateOptions{Format: format, IgnoreEnd: true}),
		"JSONSchema": generateError(t.Context(), m, "ab", models.GenerateOptions{Format: &models.Format{}}),
	} {
		if !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if schema := enginetest.Must(models.FormatFor[rock]()).Schema(); !json.Valid(schema) || !strings.Contains(string(schema), `"maxItems":2`) {
		t.Errorf("the schema is %s", schema)
	}
}

func TestAChatAnswersIntoAValue(t *testing.T) {
	m := chatter(t, enginetest.Open(t, "cpu"), chatTemplate("plain"))
	options := models.ChatOptions{GenerateOptions: models.GenerateOptions{Temperature: 5, Seed: 2}}
	var r, again rock
	reply, err := m.ChatInto(t.Context(), asked("Hi"), options, &r)
	if err != nil || !r.valid() || json.Unmarshal([]byte(reply.Content), &again) != nil || again.Code != r.Code {
		t.Errorf("got %+v from %q, %v", r, reply.Content, err)
	}
	options.MaxTokens = 4
	if reply, err = m.ChatInto(t.Context(), asked("Hi"), options, &r); !errors.Is(err, models.ErrIncomplete) || reply.Finish != models.FinishLength {
		t.Errorf("an answer that is cut gave %q, %v", reply.Finish, err)
	}
}
