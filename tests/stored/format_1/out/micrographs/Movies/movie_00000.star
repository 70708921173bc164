
# version 30001

data_general

_rlnImageSizeX                       640
_rlnImageSizeY                       512
_rlnImageSizeZ                       4
_rlnMicrographMovieName              Movies/movie_00000.tif
_rlnMicrographBinning                1.000000
_rlnMicrographOriginalPixelSize      1.500000
_rlnMicrographDoseRate               10.000000
_rlnMicrographPreExposure            0.000000
_rlnVoltage                          300.000000
_rlnMicrographStartFrame             1
_rlnMotionModelVersion               1


# version 30001

data_global_shift

loop_
_rlnMicrographFrameNumber #1
_rlnMicrographShiftX #2
_rlnMicrographShiftY #3
1 0.000000 0.000000
2 -5.374357 1.683579
3 -7.688240 1.558190
4 -9.969849 1.640230


# version 30001

data_local_motion_model

loop_
_rlnMotionModelCoeffsIdx #1
_rlnMotionModelCoeff #2
0 0.000000
1 0.000000
2 0.000000
3 3.414871
4 -1.574487
5 0.248954
6 0.0921369
7 -0.0540781
8 0.00866285
9 -0.599081
10 0.167391
11 -0.0254155
12 0.0197538
13 -0.0115649
14 0.00185239
15 0.228245
16 -0.0874768
17 0.0136599
18 0.000000
19 0.000000
20 0.000000
21 1.449997
22 -0.441345
23 0.0675882
24 0.418894
25 -0.184646
26 0.0291136
27 4.135839
28 -2.138747
29 0.340415
30 0.0887014
31 -0.0390477
32 0.00615624
33 0.0392737
34 -0.00311766
35 0.000348072

