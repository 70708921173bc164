
# version 30001

data_optics

loop_
_rlnOpticsGroupName #1
_rlnOpticsGroup #2
_rlnMicrographOriginalPixelSize #3
_rlnVoltage #4
_rlnSphericalAberration #5
_rlnAmplitudeContrast #6
_rlnImagePixelSize #7
_rlnImageSize #8
_rlnImageDimensionality #9
opticsGroup1 1 1.500000 300.000000 2.700000 0.100000 6.750000 32 2


# version 30001

data_particles

loop_
_rlnCoordinateX #1
_rlnCoordinateY #2
_rlnAutopickFigureOfMerit #3
_rlnImageName #4
_rlnMicrographName #5
_rlnDefocusU #6
_rlnDefocusV #7
_rlnDefocusAngle #8
_rlnPhaseShift #9
_rlnCtfFigureOfMerit #10
_rlnCtfMaxResolution #11
_rlnOpticsGroup #12
318.000000 385.000000 13.035292 000001@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
139.000000 322.000000 12.360744 000002@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
587.000000 82.000000 11.665638 000003@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
428.000000 247.000000 11.611732 000004@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
252.000000 221.000000 11.599234 000005@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
579.000000 250.000000 11.220275 000006@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
204.000000 72.000000 10.181563 000007@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
343.000000 55.000000 9.699077 000008@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
54.000000 54.000000 9.629128 000009@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1
458.000000 148.000000 8.962743 000010@out/particles/Movies/movie_00000.mrcs out/micrographs/Movies/movie_00000.mrc 12187.724111 11792.784770 3.428281 0.000000 0.856555 3.374193 1

