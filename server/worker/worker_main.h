// The body of a worker process: the only part of the daemon that parses uploads.
#pragma once

namespace telesym {

// Does the job that job.proto describes, and returns the exit status.
int WorkerMain();

// Changes whenever the same files would give another index.
int ConverterVersion();

}  // namespace telesym
