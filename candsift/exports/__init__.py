"""Files and command lines for other programs: .par files, CandyJar, PICS and zap lists."""
