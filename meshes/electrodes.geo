// The unit disc, with 16 electrodes that cover half of its rim.
Point(100) = {0, 0, 0};
For k In {0:31}
  Point(k + 1) = {Cos(k * Pi / 16), Sin(k * Pi / 16), 0, 0.07};
EndFor
For k In {0:31}
  Circle(k + 1) = {k + 1, 100, (k + 1) % 32 + 1};
EndFor
Curve Loop(1) = {1:32};
Plane Surface(1) = {1};

For k In {0:15}
  Physical Curve(Sprintf("e%g", k)) = {2 * k + 1};
EndFor
Physical Surface("disc") = {1};
