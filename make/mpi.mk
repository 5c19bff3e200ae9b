.PHONY: mpi-packages test-mpi lint-mpi bench-mpi

MPI_PACKAGES := libopenmpi-dev openmpi-bin iproute2
MPIRUN := mpirun --allow-run-as-root --oversubscribe --timeout 300 --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader
MPI_BENCH := build/mpibench

test: test-mpi
lint: lint-mpi

mpi-packages:
	scripts/install-packages.sh $(MPI_PACKAGES)

test-mpi: build mpi-packages ## Run the tests that start several processes under mpirun
	scripts/install-packages.sh $(TEST_PACKAGES)
	go test -count=1 -tags mpi ./internal/mpicomm ./tenzr/mpi
	go test -count=1 -tags mpi -run Ranks ./cmd/scoria

lint-mpi: golangci-lint mpi-packages
	$(GOLANGCI_LINT) run --build-tags mpi ./internal/mpicomm ./cmd/internal/mpibench ./tenzr/mpi ./cmd/scoria

bench-mpi: mpi-packages ## Time two ranks against one, and AllReduce against bare MPI; ARGS=-rounds=N sets the length
	go build -tags mpi -o $(MPI_BENCH) ./cmd/internal/mpibench
	$(MPIRUN) -np 2 $(MPI_BENCH) $(ARGS) train
	$(MPIRUN) -np 2 $(MPI_BENCH) $(ARGS) allreduce
