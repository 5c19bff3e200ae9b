package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/oa/images"
	"github.com/scoria-ml/scoria/oa/models"
)

// Answers are printed after each group, which for images takes a second or so.
const groupImages = 32

const imagesHelp = "A model of images takes JPEG and PNG files as its arguments. With none, or with one .txt file, it reads a path\n" +
	"from each line; standard input may also be one image."

// imageRecord starts the answer for an image.
type imageRecord struct {
	Line int    `json:"line,omitempty"`
	File string `json:"file"`
}

// answerImages prints the records that answer makes of each group of images. Those before a bad one are still answered.
func (j *lineJob) answerImages(answer func([]imageRecord, []models.ImageSource) ([]any, error)) error {
	files := func(lines []inputLine) error {
		for group := range slices.Chunk(lines, groupImages) {
			names, sources := make([]imageRecord, len(group)), make([]models.ImageSource, len(group))
			for i, line := range group {
				names[i], sources[i] = imageRecord{line.number, line.text}, models.ImageFile(line.text)
			}
			records, err := untilBadImage(names, sources, answer)
			if err := errors.Join(j.print(records), err); err != nil {
				return err
			}
		}
		return nil
	}
	if len(j.args) > 1 || len(j.args) == 1 && j.args[0] != "-" && !strings.EqualFold(filepath.Ext(j.args[0]), ".txt") {
		lines := make([]inputLine, len(j.args))
		for i, path := range j.args {
			lines[i].text = path
		}
		return files(lines)
	}
	input := bufio.NewReader(j.input)
	if j.input = input; !startsLikeImage(input) {
		return j.answerLines(func(lines []inputLine) ([]any, error) { return nil, files(lines) })
	}
	data, err := io.ReadAll(io.LimitReader(input, images.MaxFileBytes))
	if err != nil {
		return fmt.Errorf("%s: %w", j.inputName, err)
	}
	records, err := untilBadImage([]imageRecord{{File: "-"}}, []models.ImageSource{models.ImageBytes(data)}, answer)
	return errors.Join(j.print(records), err)
}

// startsLikeImage needs two bytes, which any line with a path has. Neither pair can start a text.
func startsLikeImage(input *bufio.Reader) bool {
	start, _ := input.Peek(2) // the next read repeats any error
	return bytes.Equal(start, []byte("\xff\xd8")) || bytes.Equal(start, []byte("\x89P"))
}

func untilBadImage(names []imageRecord, sources []models.ImageSource, answer func([]imageRecord, []models.ImageSource) ([]any, error)) ([]any, error) {
	records, err := answer(names, sources)
	bad, isImage := errors.AsType[models.ImageError](err)
	if !isImage {
		return records, err
	}
	if records, err = untilBadImage(names[:bad.Index], sources[:bad.Index], answer); err != nil {
		return records, err
	}
	name := names[bad.Index]
	if err = bad.Err; !strings.Contains(err.Error(), name.File) {
		err = fmt.Errorf("%s: %w", name.File, err)
	}
	if name.Line > 0 {
		err = fmt.Errorf("line %d: %w", name.Line, err)
	}
	return records, err
}

func (o *classifyOptions) classifyImages(job *lineJob, model *models.ImageClassifier) error {
	if o.pairs {
		return errors.New("--pairs does not apply to a model of images")
	}
	return job.answerImages(func(names []imageRecord, sources []models.ImageSource) (records []any, err error) {
		answers, err := model.Classify(job.ctx, sources)
		for i, a := range answers {
			records = append(records, struct {
				imageRecord
				labelRecord
				Labels []labelRecord `json:"labels,omitempty"`
			}{names[i], labelRecord(a.Labels[0]), o.best(a)})
		}
		return records, err
	})
}

// chooseLabels classifies with a CLIP.
func (o *classifyOptions) chooseLabels(job *lineJob, model *models.ImageEncoder) error {
	if model.Texts() == nil {
		return fmt.Errorf("%s is no classifier: it has no head, and no text tower", job.model)
	}
	labels := make([]string, len(o.labels))
	for i, label := range o.labels {
		labels[i] = strings.TrimSpace(label)
	}
	if len(labels) == 0 || slices.Contains(labels, "") {
		return fmt.Errorf("%s has no labels of its own: name some, as in --labels cat,dog", job.model)
	}
	classifier, err := model.ZeroShot(job.ctx, labels, o.template)
	if err != nil {
		return err
	}
	return o.classifyImages(job, classifier)
}

func isOtherKind(err error) bool { return errors.As(err, new(interface{ OtherModelType() })) }

func namesImages(args []string) bool {
	return len(args) > 0 && slices.Contains([]string{".jpg", ".jpeg", ".png"}, strings.ToLower(filepath.Ext(args[0])))
}

func (j *lineJob) embedImages() error {
	model, err := models.LoadImageEncoder(j.ctx, j.engine, j.model, j.options...)
	if err != nil {
		return err
	}
	return j.answerImages(func(names []imageRecord, sources []models.ImageSource) (records []any, err error) {
		embeddings, err := model.Embed(j.ctx, sources)
		for i, e := range embeddings {
			records = append(records, struct {
				imageRecord
				Embedding []float32 `json:"embedding"`
			}{names[i], e.Vector})
		}
		return records, err
	})
}
