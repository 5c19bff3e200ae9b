package main

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
)

// writeDTypeConstants returns the core's list that it wrote: each entry, its name and its size.
func writeDTypeConstants(out *bytes.Buffer, packageName string) ([][]string, error) {
	list, err := os.ReadFile("../../native/base/dtype.h")
	if err != nil {
		return nil, err
	}
	dtypes := regexp.MustCompile(`\bX\((\w+), (\d+)\)`).FindAllStringSubmatch(string(list), -1)
	fmt.Fprintf(out, "package %s\n\n// The dtypes.\nconst (\n", packageName)
	for i, dtype := range dtypes {
		fmt.Fprintf(out, "%s DType = %d\n", dtype[1], i)
	}
	out.WriteString(")\n")
	return dtypes, nil
}

func writePublicDTypes(out *bytes.Buffer) error {
	_, err := writeDTypeConstants(out, "oa")
	return err
}

func writeDTypes(out *bytes.Buffer) error {
	dtypes, err := writeDTypeConstants(out, "abi")
	out.WriteString("\nvar dtypes = [...]struct {\nname string\nsize int\n}{\n")
	for _, dtype := range dtypes {
		fmt.Fprintf(out, "%[1]s: {%[1]q, %[2]s},\n", dtype[1], dtype[2])
	}
	out.WriteString("}\n")
	return err
}
