// An invented valley aquifer, about 1000 m by 600 m, in UTM-like coordinates.
east = 512000;
north = 5378000;

// The outline, anticlockwise from the south-west.
xs[] = {20, 180, 360, 560, 760, 960, 1000, 930, 720, 500, 280, 70, 0};
ys[] = {70, 10, 60, 90, 20, 50, 300, 550, 600, 560, 590, 540, 290};
For k In {0:12}
  Point(k + 1) = {east + xs[k], north + ys[k], 0};
EndFor
Spline(1) = {1:6};
Line(2) = {6, 7};
Line(3) = {7, 8};
Spline(4) = {8:12};
Line(5) = {12, 13};
Line(6) = {13, 1};
Curve Loop(1) = {1:6};
Plane Surface(1) = {1};

// Each well is a vertex of the mesh, with small cells around it.
xs[] = {250, 450, 650, 800};
ys[] = {300, 420, 250, 400};
For k In {0:3}
  Point(101 + k) = {east + xs[k], north + ys[k], 0};
EndFor
Point{101:104} In Surface{1};
Field[1] = Distance;
Field[1].PointsList = {101:104};
Field[2] = Threshold;
Field[2].InField = 1;
Field[2].SizeMin = 5;
Field[2].SizeMax = 21;
Field[2].DistMin = 5;
Field[2].DistMax = 100;
Background Field = 2;
Mesh.MeshSizeExtendFromBoundary = 0;

Physical Curve("river") = {1};
Physical Curve("upland") = {4};
Physical Surface("aquifer") = {1};
