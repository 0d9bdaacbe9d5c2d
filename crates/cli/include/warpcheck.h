// What a program may tell warpcheck. In an ordinary GPU build all of this does nothing.
#pragma once
