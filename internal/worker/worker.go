// Package worker is the Go side of the protocol by which bench/compare.py times libraries in alternation.
//
// A worker reads one JSON request a line and writes one JSON reply a line. "version" names the library, "load" prepares
// a workload and saves its answer, and "time" times it. Tensors travel as files of little-endian float32 values, in a
// folder that the request names.
package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"
)

// Library is a tensor library that can run workloads.
type Library interface {
	Version() string
	// Load prepares a workload in place of the last one. It returns errors.ErrUnsupported for one that it lacks.
	Load(workload, folder string) (Job, error)
}

// Job is a prepared workload. If it has a method PeakBytes() int64, that is reported with its times.
type Job interface {
	Step() error
	Answer() ([]float32, error)
}

type request struct {
	Do       string  `json:"do"`
	Workload string  `json:"workload"`
	Folder   string  `json:"folder"`
	Answer   string  `json:"answer"`
	Seconds  float64 `json:"seconds"`
}

type reply struct {
	Version   string    `json:"version,omitempty"`
	Supported bool      `json:"supported"`
	Times     []float64 `json:"times,omitempty"`
	PeakBytes int64     `json:"peak_bytes,omitempty"`
}

// Serve answers requests until there are no more.
func Serve(library Library, in io.Reader, out io.Writer) error {
	s := server{library: library}
	for requests := json.NewDecoder(in); ; {
		var r request
		if err := requests.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer, err := s.handle(r)
		if err != nil {
			return fmt.Errorf("%s %s: %w", r.Do, r.Workload, err)
		}
		if err := json.NewEncoder(out).Encode(answer); err != nil {
			return err
		}
	}
}

type server struct {
	library Library
	job     Job
}

func (s *server) handle(r request) (reply, error) {
	switch {
	case r.Do == "version":
		return reply{Version: s.library.Version()}, nil
	case r.Do == "load":
		return s.load(r)
	case r.Do == "time" && s.job != nil:
		return s.time(r)
	}
	return reply{}, errors.New("unexpected request")
}

func (s *server) load(r request) (reply, error) {
	job, err := s.library.Load(r.Workload, r.Folder)
	if s.job = nil; errors.Is(err, errors.ErrUnsupported) {
		return reply{}, nil
	} else if err != nil {
		return reply{}, err
	}
	s.job = job
	values, err := job.Answer()
	if err != nil {
		return reply{}, err
	}
	return reply{Supported: true}, writeValues(filepath.Join(r.Folder, r.Answer), values)
}

func (s *server) time(r request) (answer reply, err error) {
	answer.Times, err = Time(s.job.Step, time.Duration(r.Seconds*float64(time.Second)))
	if counted, ok := s.job.(interface{ PeakBytes() int64 }); ok {
		answer.PeakBytes = counted.PeakBytes()
	}
	return answer, err
}
